package redisconn

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"
)

// A Use is what one of our uses of Redis needs: to write keys like Key, with these commands in scripts.
type Use struct{ Key, Commands string }

// The uses. A test holds them to the scripts.
var (
	Pacing = Use{
		Key:      "autothrottle:pace:v1:{check}",
		Commands: "DEL HDEL HGETALL HSET LRANGE LTRIM PEXPIRE RPUSH TIME",
	}
	Job = Use{
		Key: "autothrottle:job:v1:{check}",
		Commands: "DEL EXISTS HDEL HGET HINCRBY HLEN HMGET HSET HSETNX HVALS LLEN LRANGE RPUSH SADD SCARD SISMEMBER SMEMBERS TIME UNLINK " +
			"ZADD ZCARD ZCOUNT ZLEXCOUNT ZPOPMIN ZRANGEBYLEX ZRANGEBYSCORE ZREM ZREMRANGEBYSCORE ZREVRANGE ZREVRANGEBYSCORE",
	}
)

// tryCommands gives each command the scratch key as every argument, with more and
// more of them, since Redis counts arguments before it checks rights. It returns
// the commands that are not allowed. Redis says "Unknown Redis command" of one that
// has been renamed away, and Valkey "Unknown command".
var tryCommands = redis.NewScript(`
local denied = {}
for _, command in ipairs(ARGV) do
  local args, problem = {}, nil
  repeat
    local reply = redis.pcall(command, unpack(args))
    problem = type(reply) == 'table' and reply.err or ''
    args[#args + 1] = KEYS[1]
  until #args > 4 or not problem:lower():find('wrong number')
  redis.pcall('DEL', KEYS[1])
  if problem:find('READONLY') or problem:find('OOM') then
    return redis.error_reply(problem)
  elseif problem:find('NOPERM') or problem:find('ACL') or problem:find("can't") or problem:find('Unknown %a* ?command') then
    denied[#denied + 1] = command
  end
end
return denied`)

// Check finds out at the start whether the server can be put to a use, so that
// nobody learns it from pacing that was never shared.
func (s Server) Check(ctx context.Context, client redis.UniversalClient, use Use) error {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	var commands []any
	for command := range strings.FieldsSeq(use.Commands) {
		commands = append(commands, command)
	}
	denied, err := tryCommands.Run(ctx, client, []string{use.Key}, commands...).StringSlice()
	if err == nil && len(denied) > 0 {
		err = errors.New("it does not allow " + strings.Join(denied, ", "))
	}
	switch {
	case err == nil:
		return nil
	case strings.Contains(err.Error(), "READONLY"):
		return fmt.Errorf("the Redis server at %s is a read-only replica: name its master, or a Sentinel with ?master_name=NAME", s)
	}
	return fmt.Errorf("cannot use Redis at %s: %w; it must allow EVAL, EVALSHA and, on keys that begin with autothrottle:, %s", s, err, use.Commands)
}
