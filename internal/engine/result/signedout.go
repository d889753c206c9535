package result

import "errors"

// SignedOut is the result of a URL that has led to a sign-in form, or that was hidden because the session had ended.
const SignedOut Result = "signed-out"

// ErrSignedOut is in the record of a SignedOut URL without which the crawl is incomplete.
var ErrSignedOut = errors.New("signed out")
