package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/autothrottle/autothrottle/internal/cli/urllist"
)

// maxBadLines is how many bad lines of a list are named before giving up on it.
const maxBadLines = 10

// startURLs returns the arguments and the URLs in the named lists.
func startURLs(args, lists []string, stdin io.Reader) ([]string, error) {
	for _, arg := range args {
		// Its name could be a host's, too, and must not get that host crawled.
		if info, err := os.Stat(arg); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
			return nil, fmt.Errorf("%s is a file; read a list of URLs with -i %[1]s, or begin a URL with https://", arg)
		}
	}
	urls := slices.Clone(args)
	for _, name := range lists {
		listed, err := readList(name, stdin)
		if err != nil {
			return nil, err
		}
		urls = append(urls, listed...)
	}
	switch {
	case len(urls) > 0:
		return urls, nil
	case len(lists) > 0:
		return nil, errors.New("--input: the list holds no URL")
	}
	return nil, errors.New("no start URL: give one as an argument, or a list with -i FILE")
}

func readList(name string, list io.Reader) ([]string, error) {
	if name == "-" {
		name = "standard input"
	} else {
		file, err := os.Open(name)
		if err != nil {
			return nil, fmt.Errorf("--input: %w", err)
		}
		defer file.Close()
		list = file
	}
	var urls []string
	var faults []error
	for typed, err := range urllist.Read(list, name) {
		switch {
		case err == nil:
			urls = append(urls, typed)
		case len(faults) == maxBadLines:
			return nil, errors.Join(append(faults, fmt.Errorf("%s: and more", name))...)
		default:
			faults = append(faults, fmt.Errorf("%s: %w", name, err))
		}
	}
	return urls, errors.Join(faults...)
}
