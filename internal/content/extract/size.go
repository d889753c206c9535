package extract

import "bytes"

// TreeSize estimates the memory that a body's tree takes, be it HTML or JSON.
func TreeSize(body []byte) int64 {
	const (
		perTag       = 200 // a node, and on average half a text node
		perAttribute = 80
		perObject    = 450 // a map has room for eight members
		perValue     = 80
	)
	count := func(mark string) int64 { return int64(bytes.Count(body, []byte(mark))) }
	if start := bytes.TrimLeft(body, jsonLead); len(start) > 0 && (start[0] == '{' || start[0] == '[') {
		return int64(len(body)) + perObject*count("{") + perValue*(count(",")+count("[")) + perTag*count("<")
	}
	return int64(len(body)) + perTag*(count("<")+int64(min(countCopies(body), MaxTags))) + perAttribute*int64(countAttributes(body))
}

// countAttributes is far quicker than a tokenizer, and also counts what only looks like a tag, as in a script.
func countAttributes(text []byte) (count int) {
	for i := 0; ; {
		open := bytes.IndexByte(text[i:], '<')
		if i += open + 1; open < 0 || i == len(text) {
			return count
		}
		if letter := text[i] | 0x20; letter < 'a' || letter > 'z' {
			continue
		}
		for apart, inValue := false, false; i < len(text) && text[i] != '>'; i++ {
			switch c := text[i]; {
			case c <= ' ':
				apart = !inValue
			case c == '=':
				apart, inValue = false, true
			case inValue && (c == '"' || c == '\''):
				i += 1 + bytes.IndexByte(text[i+1:], c)
				apart, inValue = true, false
			case apart && c != '/':
				apart = false
				count++
			default:
				inValue = false
			}
		}
	}
}
