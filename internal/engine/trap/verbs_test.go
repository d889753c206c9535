package trap

import (
	"regexp/syntax"
	"testing"
)

// starts returns texts that begin each alternative of a pattern.
func starts(re *syntax.Regexp) (texts []string) {
	switch re.Op {
	case syntax.OpLiteral:
		return []string{string(re.Rune)}
	case syntax.OpCharClass:
		return []string{string(re.Rune[0])}
	case syntax.OpAlternate, syntax.OpCapture:
		for _, sub := range re.Sub {
			texts = append(texts, starts(sub)...)
		}
		return texts
	}
	texts = []string{""}
	if re.Op == syntax.OpConcat {
		for _, sub := range re.Sub {
			var longer []string
			for _, end := range starts(sub) {
				for _, text := range texts {
					longer = append(longer, text+end)
				}
			}
			texts = longer
		}
	}
	return texts
}

func TestEveryVerbPassesTheQuickTest(t *testing.T) {
	re, err := syntax.Parse(actingText.String(), syntax.Perl)
	if err != nil {
		t.Fatal(err)
	}
	verbs := starts(re)
	for _, verb := range verbs {
		if !actingText.MatchString(verb) || !MayBeginWithVerb("» "+verb) {
			t.Errorf("%q is missed; add its start to verbStarts", verb)
		}
	}
	if len(verbs) < 20 || MayBeginWithVerb("Page 7") {
		t.Errorf("the test is blind: %q", verbs)
	}
}
