package frontier

// A Request is one URL to fetch.
type Request struct {
	Key      string // the slot that paces it; no zero byte, and under 32,000 bytes
	URL      string // canonical
	Referrer string
	Depth    int    // 0 to 2³¹-1
	Priority int    // higher goes first; clamped to 32 bits
	Payload  []byte // the crawler's own

	// Identity is what makes two requests the same; empty means the URL.
	// Repeat queues the request without testing or marking its identity.
	// Neither is stored: Take returns them zero.
	Identity string
	Repeat   bool

	// Ticket is set by Take, and names the request to Finish and Return.
	Ticket uint64
	// NotPage tells Finish that the request does not count towards a job's [PageLimit].
	NotPage bool
}
