package extract

import (
	"fmt"
	"strings"
	"testing"

	"github.com/theory/jsonpath"
)

func jsonValues(t *testing.T, source, body string) string {
	t.Helper()
	var texts []string
	d := &Document{Body: []byte(body), Markdown: markedText}
	for m := range d.Matches(mustCompile(t, source), Match{}) {
		texts = append(texts, d.Value(m).Text)
	}
	return strings.Join(texts, " ")
}

func TestFiltersOnLongNumbersAreExact(t *testing.T) {
	const body = `{"want": 1234567890123456790, "items": [{"n": "a", "id": 1234567890123456789}, {"n": "b", "id": 1234567890123456790},
		{"n": "c", "id": 9999999999999999998}, {"n": "d", "id": 9999999999999999999}, {"n": "@.id==1"}]}`
	for filter, want := range map[string]string{
		"@.id==1234567890123456789":                              "a",
		"(1234567890123456790 == @['id'])":                       "b",
		"@.id == $.want":                                         "b",
		"@.id > 1234567890123456789 && @.id<9999999999999999999": "b c",
		"@.id >= 9999999999999999999":                            "d",
		"@.n == '@.id==1'":                                       "@.id==1",
	} {
		if got := jsonValues(t, "$.items[?"+filter+"].n", body); got != want {
			t.Errorf("%s: got %q, want %q", filter, got, want)
		}
	}
}

func TestOtherComparisonsAreTheLibrarys(t *testing.T) {
	members := []string{`"x":0`, `"%":null`, `"%":true`, `"%":1`, `"%":1.0`, `"%":-2.5`, `"%":"1"`, `"%":"b"`, `"%":[1]`, `"%":{}`}
	var rows []string
	for _, a := range members {
		for _, b := range members {
			rows = append(rows, fmt.Sprintf(`{"n":%d,%s,%s}`, len(rows), strings.Replace(a, "%", "a", 1), strings.Replace(b, "%", "b", 1)))
		}
	}
	body := "[" + strings.Join(rows, ",") + "]"
	document := new(parsedJSON).read([]byte(body))[0]
	for operator := range strings.FieldsSeq("== != < <= > >=") {
		for right := range strings.FieldsSeq("@.b @.b[0] 1 -0.25e1 length(@.b) 'b' null") {
			source := "$[?@.a" + operator + right + "].n"
			want := strings.Trim(fmt.Sprint(jsonpath.MustParse(source).Select(document)), "[]")
			if got := jsonValues(t, source, body); got != want {
				t.Errorf("%s: got %s, want %s", source, got, want)
			}
		}
	}
}

func TestHTMLInAJSONStringAsMarkdown(t *testing.T) {
	if got := jsonValues(t, "$[*]::markdown", `["<p>Tides &amp; charts", 7]`); got != "markdown:Tides & charts 7" {
		t.Errorf("got %q", got)
	}
}

func TestAHintNeverOffersTheSelectorItself(t *testing.T) {
	d := &Document{Body: []byte(`[{"id": 1}]`)}
	if got := d.Explain(mustCompile(t, "$..[-1].id")); !strings.Contains(got, "no link") {
		t.Errorf("got %q", got)
	}
}
