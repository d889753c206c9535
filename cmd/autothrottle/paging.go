package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

func (o *crawlOptions) pagingFlags(f *pflag.FlagSet) {
	f.Func("next", "ask for each start URL again with a parameter changed, as `NAME=VALUE`: cursor=$.next, page=+1 or offset=+100"+repeatable, func(step string) error {
		o.config.Next = append(o.config.Next, step)
		return nil
	})
	f.Func("data", "post `BODY`, or the file @NAME, to the start URLs: as JSON if it is JSON, else as a form", func(body string) (err error) {
		if o.config.Data != nil {
			return errors.New("it is given twice; join a form's fields with &")
		}
		if name, isFile := strings.CutPrefix(body, "@"); isFile {
			o.dataFile = name
		}
		o.config.Data, err = readData(body)
		return err
	})
}

// readData returns a body as it is given, or a file's text without what editors add around it.
func readData(body string) ([]byte, error) {
	name, isFile := strings.CutPrefix(body, "@")
	if !isFile {
		return []byte(body), nil
	}
	data, err := os.ReadFile(name)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if data = bytes.TrimSpace(data); err == nil && len(data) == 0 {
		err = fmt.Errorf("%s is empty", name)
	}
	return data, err
}
