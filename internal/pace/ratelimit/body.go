package ratelimit

import (
	"bytes"
	"net/http"
	"regexp"
	"strings"
	"time"
)

// The start of a body may be cut off anywhere, so it is searched and not parsed.
var (
	// google.rpc.RetryInfo, as Gemini sends it: https://cloud.google.com/apis/design/errors
	retryDelay = regexp.MustCompile(`"retryDelay"\s*:\s*"([0-9.]+)s"`)

	// The codes of an account that has no money left to spend:
	// https://developers.openai.com/api/docs/guides/spend-limits and https://platform.claude.com/docs/en/api/rate-limits
	outOfCredit = regexp.MustCompile(`"(?:type|code|error_code)"\s*:\s*"(?:insufficient_quota|credit_balance_exhausted|` +
		`organization_usage_limit_exceeded|(?:organization|project|api_key)_spend_limit_exceeded|enforced_spend_limit_reached)"`)
)

// WaitInBody returns the wait that the start of an error's body orders.
func WaitInBody(status int, h http.Header, body []byte, now time.Time) time.Duration {
	switch status {
	case http.StatusForbidden: // GitHub's is either a secondary limit or a missing permission
		if mayBeSecondary(h, now) && (bytes.Contains(body, []byte("secondary rate limit")) || bytes.Contains(body, []byte("secondary-rate-limits"))) {
			return secondaryWait
		}
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		if match := retryDelay.FindSubmatch(body); match != nil {
			n, _ := readNumber(string(match[1]))
			return Seconds(n)
		}
	}
	return 0
}

// Final reports whether an error says that asking again cannot help, however long we wait.
func Final(status int, h http.Header, body []byte) bool {
	// The SDKs of OpenAI and Anthropic obey this header.
	return strings.EqualFold(strings.TrimSpace(first(h, "X-Should-Retry")), "false") ||
		status == http.StatusTooManyRequests && outOfCredit.Match(body)
}
