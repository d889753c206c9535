package redisgate

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/autothrottle/autothrottle"
)

const (
	// keyFormat puts a host's keys in one slot of a cluster. The word inside the
	// braces keeps the hash tag from being empty, whatever the key.
	keyFormat   = "autothrottle:pace:v1:{host:%s}:%s"
	wakeChannel = "autothrottle:pace:v1:wake:"

	// logLength is how many sightings a process may fall behind and lose none.
	logLength = 1024
	// callTimeout is well inside the lease, so that a turn is never used after
	// Redis has given its place to another.
	callTimeout = 2 * time.Second
)

//go:embed turn.lua
var turnSource string

var turnScript = redis.NewScript(turnSource)

// micros is a duration as Lua counts it.
type micros float64

func toMicros(d time.Duration) micros { return micros(d.Microseconds()) }

func (m micros) duration() time.Duration {
	const century = 100 * 365 * 24 * 3600e6
	return time.Duration(math.Min(max(float64(m), 0), century)) * time.Microsecond
}

// A pace is a policy's choice, before any process's own limits.
type pace struct {
	Delay       micros  `json:"delay"`
	Concurrency int     `json:"concurrency"`
	Limit       float64 `json:"limit,string"` // Lua would round a number
	Reason      string  `json:"reason"`
}

// longestDelay, about three years, is the most that Lua's JSON returns exactly.
const longestDelay = 1e14

// matches ignores the reason, which is not worth a call of its own.
func (p pace) matches(other pace) bool {
	p.Reason = other.Reason
	return p == other
}

// A call is all that a member has to say. Counts are absolute and sightings
// are numbered, so a call that the client repeats does no harm.
type call struct {
	ID        string  `json:"id"`
	Number    int     `json:"number"`
	Lease     micros  `json:"lease"`
	Leave     bool    `json:"leave"`
	Waiting   int     `json:"waiting"`
	InFlight  int     `json:"in_flight"`
	Floor     micros  `json:"floor"`
	Cap       int     `json:"cap"`
	Allowance int     `json:"allowance"`
	Jitter    float64 `json:"jitter"`
	Pause     micros  `json:"pause"`
	Arrived   micros  `json:"arrived,omitzero"` // how long ago the server saw our latest request
	Pace      pace    `json:"pace"`
	Leading   bool    `json:"leading"`
	Epoch     string  `json:"epoch"`
	Cursor    int64   `json:"cursor"`
	LogLength int     `json:"log_length"`
	Channel   string  `json:"channel"`
}

// A reply is the shared state after a call. Durations run from the call.
type reply struct {
	Granted     int    `json:"granted"`
	Turn        micros `json:"turn"` // the earliest for the next request
	Full        bool   `json:"full"` // and it also needs a place in flight
	Pause       micros `json:"pause"`
	Pace        pace   `json:"pace"`
	Gap         micros `json:"gap"`         // in force, after every member's limits
	Concurrency int    `json:"concurrency"` // likewise
	Elsewhere   int    `json:"elsewhere"`   // in flight in the other members
	Members     int    `json:"members"`
	Leading     bool   `json:"leading"`
	Epoch       string `json:"epoch"`
	Cursor      int64  `json:"cursor"`

	at   time.Time // when it arrived; never before Redis's "now", so no wait is cut short
	news []autothrottle.Observation
}

var errSlowReply = errors.New("redisgate: Redis's reply came too late to use")

func runScript(client redis.Scripter, key string, c call, sightings []sighting) (reply, error) {
	began := time.Now()
	args := make([]any, 1, 1+len(sightings))
	for _, s := range sightings {
		s.Age = toMicros(began.Sub(s.time))
		args = append(args, encode(s))
		if arrived := s.Age + s.Latency; s.Failure == "" && (c.Arrived == 0 || arrived < c.Arrived) {
			c.Arrived = arrived
		}
	}
	args[0] = encode(c)
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	keys := []string{fmt.Sprintf(keyFormat, key, "state"), fmt.Sprintf(keyFormat, key, "log")}
	fields, err := turnScript.Run(ctx, client, keys, args...).StringSlice()
	if err != nil {
		return reply{}, err
	}
	r := reply{at: time.Now()}
	if r.at.Sub(began) > callTimeout { // the client ignores deadlines, or this process was stopped
		return reply{}, errSlowReply
	}
	if err := json.Unmarshal([]byte(fields[0]), &r); err != nil {
		return reply{}, fmt.Errorf("redisgate: unreadable state in %s: %w", keys[0], err)
	}
	for news := fields[1:]; len(news) >= 2; news = news[2:] {
		var s sighting
		age, err := strconv.ParseFloat(news[0], 64)
		if err == nil && json.Unmarshal([]byte(news[1]), &s) == nil {
			// Dating from the call's start offsets the time that the sender's own call took.
			r.news = append(r.news, s.observation(began.Add(-micros(age).duration())))
		}
	}
	return r, nil
}

// encode gives nil, which the script refuses, for a pace that is not a number.
func encode(v any) []byte {
	text, _ := json.Marshal(v)
	return text
}
