package main

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// serve is "serve NAME DIR [HOST]". It serves DIR on loopback, sets $NAME to
// its URL and $NAME_ADDRESS to its host and port, and logs a line for each
// request in NAME.log. In the files, SELF/ stands for $NAME/ and OTHER/ for
// $OTHER/. Beside them, /status/N answers with that status and /header/NAME
// with a page whose title is that header of the request.
func serve(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) < 2 {
		ts.Fatalf("usage: serve NAME DIR [HOST]")
	}
	log, err := os.Create(ts.MkAbs(args[0] + ".log"))
	ts.Check(err)
	server := httptest.NewServer(&site{dir: ts.MkAbs(args[1]), other: ts.Getenv("OTHER"), log: log})
	ts.Defer(func() {
		server.Close()
		_ = log.Close()
	})
	url := server.URL
	if len(args) > 2 {
		url = strings.Replace(url, "127.0.0.1", args[2], 1)
	}
	ts.Setenv(args[0], url)
	ts.Setenv(args[0]+"_ADDRESS", strings.TrimPrefix(url, "http://"))
}

type site struct {
	dir, other string
	mu         sync.Mutex
	log        *os.File
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply := httptest.NewRecorder()
	s.answer(reply, r)
	// Logging first means that the line is there when the client has its answer.
	s.mu.Lock()
	fmt.Fprintln(s.log, reply.Code, r.URL.RequestURI())
	s.mu.Unlock()
	for name, values := range reply.Header() {
		w.Header()[name] = values
	}
	w.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(w)
}

func (s *site) answer(w http.ResponseWriter, r *http.Request) {
	switch dir, name := path.Split(r.URL.Path); dir {
	case "/status/":
		status, _ := strconv.Atoi(name)
		if after := r.URL.Query().Get("retry-after"); after != "" {
			w.Header().Set("Retry-After", after)
		}
		w.WriteHeader(status)
	case "/header/":
		fmt.Fprintf(w, "<html><title>[%s]</title>", html.EscapeString(r.Header.Get(name)))
	default:
		name = cmp.Or(name, "index.html")
		var posted struct{ Variables struct{ After string } }
		_ = json.NewDecoder(r.Body).Decode(&posted)
		if page := cmp.Or(posted.Variables.After, r.URL.Query().Get("page")); page != "" && filepath.Ext(name) == "" {
			name += "." + page // a page of an API's list
		}
		body, err := os.ReadFile(filepath.Join(s.dir, dir, name))
		if err != nil {
			http.NotFound(w, r)
			return
		}
		body = bytes.ReplaceAll(body, []byte("OTHER/"), []byte(s.other+"/"))
		body = bytes.ReplaceAll(body, []byte("SELF/"), []byte("http://"+r.Host+"/"))
		w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(body)))
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(body))
	}
}
