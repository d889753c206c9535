package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/internal/cli/configfile"
	"github.com/autothrottle/autothrottle/internal/cli/suggest"
	"github.com/autothrottle/autothrottle/internal/cli/tuning"
)

// fileOptions holds the parts of a config file that do not simply set a flag.
type fileOptions struct {
	urls   []string
	pacing tuning.Flags // a layer of its own, since -s and flags name the same settings
	hosts  map[string]crawl.HostConfig
}

// loadConfig reads the file at path, if there is one, and sets the flags of cmd
// that the command line did not.
func loadConfig(path string, cmd *cobra.Command) (*fileOptions, error) {
	o := &fileOptions{}
	if path == "" {
		return o, nil
	}
	r, err := os.Open(path)
	if err != nil {
		return nil, prefixed("--config", err)
	}
	defer r.Close()
	file, err := configfile.Read(r)
	if err == nil {
		err = errors.Join(o.applySettings(file.Settings, cmd), o.applyHosts(file.Hosts))
	}
	return o, prefixed(path, err)
}

// notFromFile annotates a flag whose name, in a config file, means another command's flag. Its value says which.
const notFromFile = "not from file"

func (o *fileOptions) applySettings(settings []configfile.Setting, cmd *cobra.Command) error {
	flags := orderedFlagSet()
	flags.StringArrayVar(&o.urls, "urls", nil, repeatable)
	o.pacing.Register(flags)
	o.pacing.RegisterConcurrency(flags, "")
	o.pacing.RegisterDebug(flags, "")
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if !f.Changed && f.Annotations[notFromFile] == nil && flags.Lookup(f.Name) == nil && f.Name != "help" && f.Name != "version" {
			flags.AddFlag(f)
		}
	})
	// What is overridden, or belongs to another command that reads the same
	// file, is checked against flags that nothing reads.
	flags.AddFlagSet(newCrawlCommand().Flags())
	flags.AddFlagSet(newCheckCommand().Flags())
	flags.AddFlagSet(newRunCommand().Flags())
	flags.AddFlagSet(newProxyCommand().Flags())
	return setFlags(flags, settings)
}

func (o *fileOptions) applyHosts(hosts []configfile.Host) error {
	o.hosts = map[string]crawl.HostConfig{}
	for _, host := range hosts {
		key, err := tuning.HostKey(host.Name)
		if err != nil {
			return fmt.Errorf("hosts: %w", err)
		}
		own := o.hosts[key]
		flags := orderedFlagSet()
		o.pacing.Host(key).RegisterPacing(flags)
		flags.Var((*tuning.Count)(&own.MaxPages), "max-pages", "")
		flags.Var((*tuning.Bandwidth)(&own.MaxBandwidth), "max-bandwidth", "")
		flags.Func("header", repeatable, addHeader(&own.Header))
		if err := setFlags(flags, host.Settings); err != nil {
			return fmt.Errorf("host %s: %w", host.Name, err)
		}
		o.hosts[key] = own
	}
	return nil
}

func setFlags(flags *pflag.FlagSet, settings []configfile.Setting) error {
	for _, setting := range settings {
		flag := flags.Lookup(setting.Name)
		switch {
		case flag == nil:
			return fmt.Errorf("unknown setting %q; did you mean %s?", setting.Name, suggest.Nearest(setting.Name, flagNames(flags)))
		case flag.Name == "config":
			return errors.New("one config file cannot name another")
		case len(setting.Values) != 1 && !strings.HasSuffix(flag.Usage, repeatable):
			return fmt.Errorf("%s takes one value, not %d", setting.Name, len(setting.Values))
		}
		for _, value := range setting.Values {
			if err := flags.Set(setting.Name, value); err != nil {
				return fmt.Errorf("%s: %w", setting.Name, invalidValueCause(err))
			}
		}
	}
	return nil
}
