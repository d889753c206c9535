package render

const (
	maxRounds  = 100    // clicks, and scrolls that make the page longer
	maxScreens = 10_000 // of scrolling, for a list that is long from the start
)

// A growth is the scrolling and clicking of one page, whose script gathers all that it shows meanwhile.
type growth struct {
	*visit
	rounds, screens int
}

// gain is what a scroll or a click has brought.
type gain struct{ Novel, Lengthened bool }

// grow scrolls to the end and clicks, for as long as that brings something new.
func (v *visit) grow() error {
	g := growth{visit: v}
	if _, err := g.gather(false); err != nil {
		return err
	}
	for more := true; more && v.traffic.leftFor() == ""; {
		if g.rounds >= maxRounds || g.screens >= maxScreens {
			v.traffic.notice(NoticeGrowing)
			break
		}
		v.traffic.forgetRepeats()
		var err error
		if more, err = g.scroll(); err == nil && !more {
			more, err = g.click()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// scroll moves on by a screen, and reports whether it could.
func (g *growth) scroll() (bool, error) {
	var step struct{ Moved, NearEnd bool }
	if !g.cfg.Scroll {
		return false, nil
	}
	if err := g.tab.call(g.ctx, &step, "__autothrottle.scroll"); err != nil || !step.Moved {
		return false, err
	}
	if _, err := g.settle("", !step.NearEnd); err != nil {
		return false, err
	}
	got, err := g.gather(false)
	if g.screens++; got.Lengthened {
		g.rounds++
	}
	return true, err
}

// click clicks once, and reports whether that brought anything new.
func (g *growth) click() (bool, error) {
	var clicked, rewound bool
	if g.cfg.Click == "" {
		return false, nil
	}
	if err := g.tab.call(g.ctx, &clicked, "__autothrottle.click", g.cfg.Click); err != nil || !clicked {
		return false, err
	}
	g.rounds++
	_, err := g.settle("", false)
	if err == nil && g.cfg.Scroll {
		err = g.tab.call(g.ctx, &rewound, "__autothrottle.rewind", g.cfg.Click)
	}
	if err == nil && rewound {
		_, err = g.settle("", false)
	}
	if err != nil {
		return false, err
	}
	got, err := g.gather(true)
	return got.Novel, err
}

func (g *growth) gather(clicked bool) (got gain, err error) {
	err = g.tab.call(g.ctx, &got, "__autothrottle.gather", g.cfg.Click, clicked)
	return got, err
}
