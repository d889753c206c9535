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
func (p *pacer) observe(d autothrottle.Decision) {
	for _, observer := range p.observers {
		observer(d)
	}
}

func (p *pacer) checkRecordings() error {
	if err := (namedFile{"--trace", p.options.trace}).checkWritable(); err != nil {
		return err
	}
	return namedFile{"--report", p.options.report}.checkWritable()
}

// record begins the debug lines, the report and the trace.
func (p *pacer) record(resumed bool) error {
	p.printDebugLines()
	p.recordReport()
	return p.recordTrace(resumed)
}

func (p *pacer) description() trace.Run {
	return trace.Run{Policy: p.options.tuning.Policy, Settings: p.options.tuning.Settings, Hosts: p.options.tuning.Hosts}
}

func (p *pacer) printDebugLines() {
	if !p.options.tuning.Debug {
		return
	}
	p.observers = append(p.observers, func(d autothrottle.Decision) {
		if line, ok := trace.DebugLine(d); ok {
			p.display.Println(line)
		}
	})
}

func (p *pacer) recordTrace(resumed bool) error {
	if p.options.trace == "" {
		return nil
	}
	open := trace.Create
	if resumed {
		open = trace.Append
	}
	writer, err := open(p.options.trace, p.description())
	if err != nil {
		return prefixed("--trace", err)
	}
	p.observers = append(p.observers, writer.Record)
	p.atEnd(func() error { return prefixed("--trace", writer.Close()) })
	return nil
}

func (p *pacer) recordReport() {
	if p.options.report == "" {
		return
	}
	page := report.New("autothrottle " + p.cmd.Name())
	p.observers = append(p.observers, page.AddRun("", p.description()).Record)
	p.atEnd(func() error {
		if p.signalled.Load() || p.cmd.Context().Err() != nil && p.cmd.Name() != "proxy" { // which has no other end
			page.Interrupt()
		}
		file, err := os.Create(p.options.report)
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
