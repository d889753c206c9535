package main

import (
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/autothrottle/autothrottle/internal/cli/tuning"
)

// reloadOnHangUp makes SIGHUP reread the pace from --config. Without that flag,
// the signal ends the process as usual.
func (r *run) reloadOnHangUp() {
	if r.configFile == "" {
		return
	}
	hangUps, done := make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(hangUps, syscall.SIGHUP)
	r.atEnd(func() error {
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
			if err := r.reloadPace(); err != nil {
				r.display.Println("warning: the pace is unchanged: " + err.Error())
			} else if !r.quiet {
				r.display.Println("Reread each host's pace from " + r.configFile + "; other settings need a restart")
			}
		}
	}()
}

func (r *run) reloadPace() error {
	// A pipe has been read to its end, and would now give the defaults.
	if info, err := os.Stat(r.configFile); err == nil && !info.Mode().IsRegular() {
		return errors.New("--config is not a file that can be read again")
	}
	file, err := loadConfig(r.configFile, new(cobra.Command)) // so that it sets none of the running command's flags
	if err != nil {
		return err
	}
	pace, err := r.pacing.Over(&file.pacing).Resolve(tuning.Adaptive)
	if err != nil {
		return prefixed(r.configFile, err)
	}
	return r.config.Throttle.Reconfigure(pace.Settings, pace.Hosts)
}
