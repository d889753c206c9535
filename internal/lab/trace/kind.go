package trace

import "net/http"

// A Kind is the heading under which a report or a table counts a response.
type Kind int

// The kinds. The report's script lists them in the same order.
const (
	Page        Kind = iota // or a response whose status was not recorded
	Redirect                // a 3xx other than 304
	ClientError             // a 4xx that is no refusal, such as 404
	ServerError             // a 5xx that is no refusal
	Refusal
	Failure // no response

	KindCount = iota
)

// Kind returns the heading that o counts under. What is a refusal was judged
// when o was recorded, with headers and rules that a trace does not hold.
func (o Observation) Kind() Kind {
	switch {
	case o.Refused:
		return Refusal
	case o.Error != "":
		return Failure
	case o.Status >= http.StatusInternalServerError:
		return ServerError
	case o.Status >= http.StatusBadRequest:
		return ClientError
	case o.Status >= http.StatusMultipleChoices && o.Status != http.StatusNotModified:
		return Redirect
	default:
		return Page
	}
}
