package autothrottle

// Fixed keeps a constant delay, MinDelay, whatever the latency.
func Fixed(s Settings) Policy { return &fixed{Delay: s.MinDelay, Reason: "fixed delay"} }

type fixed Pace

func (p *fixed) Pace() Pace               { return Pace(*p) }
func (p *fixed) Observe(Observation) Pace { return Pace(*p) }
