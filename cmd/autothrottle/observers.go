package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/lab/report"
	"github.com/autothrottle/autothrottle/internal/lab/trace"
)

// observe is the throttle's OnDecision. All observers are added before the first request.
func (r *run) observe(d autothrottle.Decision) {
	for _, observer := range r.observers {
		observer(d)
	}
}

func (r *run) description() trace.Run {
	return trace.Run{Policy: r.tuning.Policy, Settings: r.tuning.Settings, Hosts: r.tuning.Hosts}
}

func (r *run) printDebugLines() {
	if !r.tuning.Debug {
		return
	}
	r.observers = append(r.observers, func(d autothrottle.Decision) {
		if line, ok := trace.DebugLine(d); ok {
			r.display.Println(line)
		}
	})
}

func (r *run) recordTrace(resumed bool) error {
	if r.trace == "" {
		return nil
	}
	open := trace.Create
	if resumed {
		open = trace.Append
	}
	writer, err := open(r.trace, r.description())
	if err != nil {
		return prefixed("--trace", err)
	}
	r.observers = append(r.observers, writer.Record)
	r.atEnd(func() error { return prefixed("--trace", writer.Close()) })
	return nil
}

func (r *run) recordReport() {
	if r.report == "" {
		return
	}
	page := report.New("autothrottle " + r.cmd.Name())
	r.observers = append(r.observers, page.AddRun("", r.description()).Record)
	r.atEnd(func() error {
		file, err := os.Create(r.report)
		if err == nil {
			err = errors.Join(page.Write(file), file.Close())
		}
		return prefixed("--report", err)
	})
}

// prefixed puts what failed before err, unless that is nil.
func prefixed(what string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	return nil
}
