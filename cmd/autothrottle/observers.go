package main

import (
	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/cli/metricshttp"
	"github.com/autothrottle/autothrottle/internal/lab/report"
	"github.com/autothrottle/autothrottle/internal/lab/trace"
	"github.com/autothrottle/autothrottle/metrics"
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
		if p.signalled.Load() || p.cmd.Context().Err() != nil && !p.endless {
			page.Interrupt()
		}
		return prefixed("--report", page.WriteFile(p.options.report))
	})
}

func (p *pacer) serveMetrics(queued func() int) error {
	if p.options.metrics == "" {
		return nil
	}
	address, err := metricshttp.Address(p.options.metrics)
	if err != nil {
		return usageErrorf("--metrics: %w", err)
	}
	collector := metrics.New(metrics.Options{})
	collector.Watch(p.throttle)
	collector.WatchQueue(func() int64 { return int64(queued()) })
	p.observers = append(p.observers, collector.Observe)

	server, err := metricshttp.Serve(address, collector)
	if err != nil {
		return prefixed("--metrics", err)
	}
	p.atEnd(server.Close)
	if !p.options.quiet {
		p.display.Println("Serving metrics at " + server.URL())
	}
	return nil
}
