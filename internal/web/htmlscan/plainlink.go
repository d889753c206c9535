package htmlscan

import "bytes"

// PlainLinkText returns the text of a link such as <a href="x">Tides</a> as it is written, which is
// much quicker than [Page.LinkText]. It returns nil for any link whose text needs more than that.
func (p *Page) PlainLinkText(link Link) []byte {
	tag, rest, _ := bytes.Cut(p.Text[link.At:min(len(p.Text), link.At+512)], []byte(">"))
	text, rest, _ := bytes.Cut(rest, []byte("<"))
	if len(text) == 0 || is(text[0], space) || !bytes.HasPrefix(tag, []byte("<a ")) || !bytes.HasPrefix(rest, []byte("/a>")) ||
		bytes.IndexByte(text, '&') >= 0 || bytes.IndexByte(tag, '\'') >= 0 || bytes.Count(tag, []byte(`"`))%2 == 1 {
		return nil
	}
	return text
}
