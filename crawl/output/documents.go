package output

import (
	"mime"
	"net/http"
	"path"
	"strings"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// countDocument counts the documents that are missing from the Markdown. It goes
// by the record, since a large one is not downloaded and so never becomes a page.
func (c *content) countDocument(r crawl.Record) error {
	if c.Markdown && r.Result == crawl.Fetched && r.Status < http.StatusMultipleChoices && !r.NoIndex && isDocument(&r) {
		c.documents.Add(1)
	}
	return nil
}

// isDocument reports whether a record is of a PDF, an office file or an e-book.
func isDocument(r *crawl.Record) bool {
	media, _, _ := mime.ParseMediaType(r.ContentType) // a bad parameter still gives the type
	switch _, format, _ := strings.Cut(media, "/"); format {
	case "pdf", "x-pdf", "postscript", "rtf", "msword", "epub+zip", "vnd.djvu", "vnd.ms-excel", "vnd.ms-powerpoint":
		return true
	case "octet-stream", "zip", "force-download":
		switch strings.ToLower(path.Ext(weburl.Path(r.FinalURL))) {
		case ".pdf", ".rtf", ".doc", ".docx", ".xls", ".xlsx", ".ppt", ".pptx", ".odt", ".ods", ".odp", ".epub":
			return true
		}
		return false
	default:
		return strings.Contains(format, "officedocument") || strings.Contains(format, "opendocument")
	}
}
