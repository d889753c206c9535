package ratelimit

import "strings"

// resourceHeader names which of GitHub's separate quotas a response counts against:
// https://docs.github.com/en/rest/rate-limit/rate-limit
const resourceHeader = "X-Ratelimit-Resource"

// DefaultResource covers whatever GitHub has no other quota for.
const DefaultResource = "core"

// LikelyResource returns the quota that GitHub would count a URL's path against,
// and the path without GitHub Enterprise's prefix or slashes around it.
func LikelyResource(path string) (resource, route string) {
	route = strings.TrimPrefix(strings.TrimPrefix(strings.Trim(path, "/"), "api/"), "v3/")
	switch section, rest, _ := strings.Cut(route, "/"); {
	case section == "search" && rest == "code":
		return "code_search", route
	case section == "search", section == "graphql":
		return section, route
	}
	return DefaultResource, route
}
