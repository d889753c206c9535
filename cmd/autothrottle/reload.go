package main

import (
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// reloadOnHangUp makes SIGHUP reread the pace from --config. Without that flag,
// the signal ends the process as usual.
func (p *pacer) reloadOnHangUp() {
	if p.options.configFile == "" {
		return
	}
	hangUps, done := make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(hangUps, syscall.SIGHUP)
	p.atEnd(func() error {
		close(done) // the signal stays caught, or it would cut short the last writes
		return nil
	})
	go func() {
		for {
			select {
			case <-done:
				return
			case <-hangUps:
			}
			if err := p.reloadPace(); err != nil {
				p.display.Println("warning: the pace is unchanged: " + err.Error())
			} else if !p.options.quiet {
				p.display.Println("Reread each host's pace from " + p.options.configFile + "; other settings need a restart")
			}
		}
	}()
}

func (p *pacer) reloadPace() error {
	// A pipe has been read to its end, and would now give the defaults.
	if info, err := os.Stat(p.options.configFile); err == nil && !info.Mode().IsRegular() {
		return errors.New("--config is not a file that can be read again")
	}
	file, err := loadConfig(p.options.configFile, new(cobra.Command)) // so that it sets none of the running command's flags
	if err != nil {
		return err
	}
	pace, err := p.options.paceOver(file)
	if err != nil {
		return prefixed(p.options.configFile, err)
	}
	return p.throttle.Reconfigure(pace.Settings, pace.Hosts)
}
