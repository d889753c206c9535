package maincontent

import (
	"slices"
	"strings"
)

// Declares reports whether CSS declarations give a property a value with that keyword. The last one counts.
func Declares(declarations, property, keyword string) (does bool) {
	for declaration := range strings.SplitSeq(declarations, ";") {
		name, value, _ := strings.Cut(declaration, ":")
		if strings.EqualFold(strings.TrimSpace(name), property) {
			does = strings.Contains(strings.ToLower(value), keyword)
		}
	}
	return does
}

// hidingClasses hide an element on a wide screen, in the common CSS frameworks.
var hidingClasses = func() map[string]bool {
	set := map[string]bool{}
	for class := range strings.FieldsSeq(`hidden hide hideme is-hidden u-hidden uk-hidden d-none display-none w3-hide ng-hide u-hide
		sr-only visually-hidden visuallyhidden u-visually-hidden govuk-visually-hidden usa-sr-only is-sr-only screen-reader-text screen-reader-only show-for-sr element-invisible
		visible-xs visible-xs-block visible-xs-inline hidden-lg hidden-desktop is-hidden-desktop is-hidden-tablet hide-on-desktop
		hide-for-large hide-for-medium show-for-small-only mobile-only mw-editsection`) {
		set[class] = true
	}
	return set
}()

var (
	screenWidths = []string{"", "sm", "md", "lg", "xl", "2xl", "xxl"}
	displays     = []string{"block", "flex", "grid", "inline", "inline-block", "inline-flex", "inline-grid", "table", "table-cell", "table-row",
		"table-header-group", "table-row-group", "list-item", "flow-root", "contents", "not-sr-only"}
)

// hidesByClass reports whether utility classes hide an element on a wide screen.
// The class for the widest screen decides: "hidden md:block" is shown, and "d-block d-md-none" is not.
func hidesByClass(classes string) (hidden bool) {
	widest := 0
	for class := range strings.FieldsSeq(classes) {
		width, display := splitWidth(strings.TrimPrefix(strings.TrimPrefix(class, "tw:"), "tw-"))
		display = strings.TrimPrefix(strings.Trim(display, "!"), "tw-")
		switch {
		case width < widest:
		case hidingClasses[display] || width > 0 && display == "none":
			widest, hidden = width, true
		case width > 0 && (slices.Contains(displays, display) || strings.HasPrefix(display, "line-clamp-")):
			widest, hidden = width, false
		}
	}
	return hidden
}

// splitWidth splits Tailwind's "md:block" and Bootstrap's "d-md-block" into an index of
// screenWidths and the rest. Any other condition, such as "hover:", gives -1.
func splitWidth(class string) (width int, rest string) {
	if condition, rest, ok := strings.Cut(class, ":"); ok {
		switch condition = strings.TrimPrefix(condition, "@"); { // the width of a container counts as the screen's
		case condition == "xs":
			condition = "sm"
		case strings.HasPrefix(condition, "min-["), condition == "desktop", condition == "laptop", condition == "tablet":
			condition = "lg"
		}
		return slices.Index(screenWidths, condition), rest
	}
	if strings.HasPrefix(class, "visible-lg") { // Bootstrap 3
		return slices.Index(screenWidths, "lg"), "block"
	}
	if after, ok := strings.CutPrefix(class, "d-"); ok {
		name, rest, _ := strings.Cut(after, "-")
		if width := slices.Index(screenWidths, name); width > 0 {
			return width, rest
		}
	}
	return 0, class
}
