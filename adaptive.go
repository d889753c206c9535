package autothrottle

// Adaptive finds the pace by itself.
func Adaptive(s Settings) Policy {
	s.TargetConcurrency = 4
	return Scrapy(s)
}
