package render

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/autothrottle/autothrottle/crawl"
)

// rowText finds the rows of these tests, each of which has its number once.
var rowText = regexp.MustCompile(`>row (\d+)<`)

func (r *outcome) hasRows(path string, want []int) {
	r.t.Helper()
	var got []string
	for _, match := range rowText.FindAllStringSubmatch(r.pages[path], -1) {
		got = append(got, match[1])
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.t.Errorf("%s has the rows %v, want %v (%v)", path, got, want, r.records[path].Err)
	}
}

func (r *outcome) has(path string, times int, text string) {
	r.t.Helper()
	if got := strings.Count(r.pages[path], text); got != times {
		r.t.Errorf("%s has %q %d times, want %d: %.1500s", path, text, got, times, r.pages[path])
	}
}

func upTo(n int) (numbers []int) {
	for i := range n {
		numbers = append(numbers, i)
	}
	return numbers
}

func TestRecycledRowsAreKept(t *testing.T) {
	b, s := browserWith(t, Config{Scroll: true}), newSite(t)
	s.serve("/api", "text/plain", "")
	// Each list has 40 rows of 100 pixels, and draw(numbers) shows those in view.
	const list = `root.insertAdjacentHTML('beforebegin', '<h1>Title</h1><p id=where style="position:fixed;top:0;right:0"></p>');
		const inView = (box = document.documentElement) => {
			const first = Math.floor(box.scrollTop / 100), last = Math.min(40, first + Math.ceil(box.clientHeight / 100) + 1);
			where.textContent = 'from ' + first;
			return [...Array(last - first).keys()].map(i => first + i);
		};
		const placed = (n, text = 'row ' + n) => '<div class=row style="position:absolute;height:100px;top:' + n * 100 + 'px"><b>' + text + '</b> Buy</div>';
		const tall = 'position:relative;height:4000px';`
	lists := map[string]string{
		"/redrawn": `root.style = tall; (onscroll = () => root.innerHTML = inView().map(n => placed(n)).join(''))()`,
		"/drifting": `root.style = tall;
			(onscroll = () => root.innerHTML = inView().slice(scrollY && 1).map(n => placed(n).replace(/top:\d+/, 'top:' + (n * 100 - scrollY / 2))).join(''))()`,
		"/rewritten": `show(placed(0).repeat(20).replaceAll('absolute', 'static'));
			(onscroll = () => [...root.children].forEach((row, n) => row.firstChild.firstChild.data = 'row ' + (scrollY > 900 ? n + 20 : n)))()`,
		"/pinned": `root.style = tall; show('<div style="position:sticky;top:0"><table><tbody id=body></table></div>');
			(onscroll = () => {
				const rows = inView();
				while (body.rows.length > rows.length) body.deleteRow(-1);
				rows.forEach((n, i) => Object.assign(body.rows[i] ?? body.insertRow(), {className: 'row', innerHTML: '<td>row ' + n + '<td> Buy'}));
			})()`,
		"/updated": `show('<div class=row style="height:100px"><b></b> Buy<i></i><i></i></div>'.repeat(40));
			(onscroll = () => [...root.children].forEach((row, n) => ['row ' + n, n + '.' + scrollY, n + '+' + scrollY].forEach((text, i) => row.children[i].textContent = text)))()`,
		"/pooled": `root.style = tall; root.innerHTML = placed(0).repeat(16);
			(onscroll = () => {
				for (const spare of root.children) spare.style.top = '-9999px';
				for (const n of inView()) Object.assign(root.children[n % 16], {innerHTML: '<b>row ' + n + '</b> Buy'}).style.top = n * 100 + 'px';
			})()`,
		"/spaced": `root.style = 'height:650px;overflow:auto;overflow-anchor:none';
			(root.onscroll = () => {
				const rows = inView(root), space = n => '<tr style="height:' + n * 100 + 'px"></tr>';
				root.innerHTML = '<table cellspacing=0>' + space(rows[0]) + rows.map(n => '<tr class=row style="height:100px"><td>row ' + n + '<td> Buy').join('') + space(39 - rows.at(-1));
			})()`,
		"/emptied": `root.innerHTML = '<div class=row style="height:100px"></div>'.repeat(40);
			(onscroll = () => { const rows = inView(); [...root.children].forEach((row, n) => row.innerHTML = rows.includes(n) ? '<b>row ' + n + '</b> Buy' : '') })()`,
		"/placeholders": `root.style = tall;
			(onscroll = async () => {
				const rows = inView(), draw = known => root.innerHTML = [...rows, rows.at(-1) + 1].filter(n => n < 40).map(n => known && rows.includes(n) ? placed(n) : placed(n, 'Wait')).join('');
				draw(false);
				await get('/api?' + rows[0]);
				draw(true);
			})()`,
		"/capped": `let n = 0;
			(onscroll = () => {
				if (n === 40 || n > 0 && innerHeight + scrollY < document.body.offsetHeight - 300) return;
				for (const end = n + (n ? 5 : 20); n < end;) show('<div class=row style="height:100px"><b>row ' + n++ + '</b> Buy</div>');
				while (root.children.length > 20) root.firstChild.remove();
			})()`,
	}
	var paths []string
	for path, script := range lists {
		s.app(path, list+script)
		paths = append(paths, path)
	}
	s.app("/twins", list+`root.style = tall; (onscroll = () => root.innerHTML = inView().map(n => placed(n, 'row ' + n % 2)).join(''))()`)
	r := s.crawl(b, crawl.Config{NoFollow: true}, append(paths, "/twins")...)
	for _, path := range paths {
		r.hasRows(path, upTo(40))
		r.has(path, 40, `class="row"`)
		r.has(path, 40, "Buy")
		r.has(path, 1, "Title")
		r.has(path, 1, `id="where"`)
	}
	r.hasRows("/twins", slices.Repeat([]int{0, 1}, 20))
}

func TestRowsOfAPagerAreKept(t *testing.T) {
	b, s := browserWith(t, Config{Click: ".next"}), newSite(t)
	// Each pager has 7 rows, 3 to a page.
	const pager = `root.insertAdjacentHTML('beforebegin', '<h1>Title</h1><p id=clock></p>');
		root.insertAdjacentHTML('afterend', '<button class=next>Next</button>');
		setInterval(() => clock.textContent = Date.now(), 30);
		let page = 0;
		const rows = (each, from = page * 3) => [0, 1, 2, 3, 4, 5, 6].slice(from, page * 3 + 3).map(each).join('');
		const pages = (draw, turn = () => page = Math.min(page + 1, 2)) => { draw(); document.querySelector('.next').onclick = () => { turn(); draw() } };
		const card = n => '<div class=row><h2>row ' + n + '</h2><span>Buy</span><i>' + n % 3 + '</i></div>';`
	pagers := map[string]string{
		"/replaced": `pages(() => root.innerHTML = '<p>Page ' + page + '</p><div>' + rows(card) + '</div>')`,
		"/circle":   `pages(() => root.innerHTML = rows(card), () => page = (page + 1) % 3)`,
		"/table":    `pages(() => root.innerHTML = '<table><tr><th>Name<th>Action' + rows(n => '<tr class=row><td>row ' + n + '<td>Buy'))`,
		"/in-place": `show(rows(card)); pages(() => [...root.children].forEach((row, i) => page * 3 + i < 7 ? row.firstChild.firstChild.data = 'row ' + (page * 3 + i) : row.remove()))`,
		"/cells": `show('<table>' + rows(n => '<tr class=row><td>-<td>Buy'));
			pages(() => root.querySelectorAll('tr').forEach((row, i) => page * 3 + i < 7 ? row.cells[0].firstChild.data = 'row ' + (page * 3 + i) : row.remove()))`,
		"/overlapping": `pages(() => root.innerHTML = rows(card, Math.max(page * 3 - 1, 0)))`,
		"/featured":    `pages(() => root.innerHTML = card(0) + rows(card, page * 3 || 1))`,
		"/single":      `pages(() => root.innerHTML = card(page), () => page = Math.min(page + 1, 6))`,
		"/more":        `pages(() => root.innerHTML = '<div>Showing ' + page + '</div><div>' + rows(card, 0) + '</div>')`,
		"/hidden":      `show([0, 1, 2, 3, 4, 5, 6].map(card).join('')); pages(() => [...root.children].forEach((row, n) => row.style.display = Math.floor(n / 3) === page ? '' : 'none'))`,
	}
	var paths []string
	for path, script := range pagers {
		s.app(path, pager+script)
		paths = append(paths, path)
	}
	const listed = `const list = all => pages(() => root.innerHTML = '<table>' + all[page].map(n => '<tr><td>row ' + [...n].join('<td>row ')).join(''));`
	s.app("/twins", pager+listed+`list([['0', '9', '1'], ['2', '3', '9'], ['4', '0', '5']])`)
	s.app("/recombined", pager+listed+`list([['12', '34'], ['21', '14'], ['32', '43']])`)
	r := s.crawl(b, crawl.Config{NoFollow: true}, append(paths, "/twins", "/recombined")...)
	r.hasRows("/twins", []int{0, 9, 1, 2, 3, 9, 4, 0, 5})
	r.hasRows("/recombined", []int{1, 2, 3, 4, 2, 1, 1, 4, 3, 2, 4, 3})
	for _, path := range paths {
		r.hasRows(path, upTo(7))
		r.has(path, 7, `class="row"`)
		r.has(path, 7, "Buy")
		if got := strings.Count(r.markdown[path], "Buy"); got != 7 {
			t.Errorf("%s has %d rows in its Markdown, want 7", path, got)
		}
		for _, once := range []string{"Title", "Next", `id="clock"`} {
			r.has(path, 1, once)
		}
	}
	r.has("/table", 1, "Action")
	r.has("/more", 1, "Showing")
	r.noticed(NoticeGrowing, 0)
}

func TestScrollAndClick(t *testing.T) {
	b, s := browserWith(t, Config{Scroll: true, Click: "button"}), newSite(t)
	s.serve("/next", "text/plain", "row ")
	const more = `let n = 0; const more = async () => n < 5 && show('<p style="height:150vh">' + await get('/next') + n++); await more();`
	const onSight = `root.insertAdjacentHTML('afterend', '<hr><footer style="height:250vh"></footer>');
		new IntersectionObserver(seen => seen.at(-1).isIntersecting && more()).observe(root.nextSibling)`
	s.app("/window", more+onSight)
	s.app("/box", more+`root.style = 'height: 90vh; overflow: auto'; root.onscroll = () => root.scrollTop + root.clientHeight >= root.scrollHeight - 1 && more()`)
	s.app("/button", more+`root.after(Object.assign(document.createElement('button'), {onclick: more}))`)
	s.app("/away", `show('<button onclick="location = \'/next\'">stays</button>')`)
	s.app("/both", `let page = 0;
		root.style = 'position:relative;height:2000px';
		root.after(Object.assign(document.createElement('button'), {onclick() { page = 1; onscroll() }}));
		(onscroll = () => root.innerHTML = [...Array(20).keys()].filter(n => n * 100 + 100 > scrollY && n * 100 < scrollY + innerHeight).map(n =>
			'<p style="position:absolute;margin:0;top:' + n * 100 + 'px">row ' + (page * 20 + n) + '</p>').join(''))()`)
	r := s.crawl(b, crawl.Config{}, "/window", "/box", "/button", "/away", "/both")
	for _, path := range []string{"/window", "/box", "/button"} {
		r.hasRows(path, upTo(5))
	}
	r.shows("/away", "stays")
	r.hasRows("/both", upTo(40))
}

func TestShortListsThatAreRewrittenKeepTheirRows(t *testing.T) {
	b, s := browserWith(t, Config{Scroll: true, Click: "button"}), newSite(t)
	// Each list shows the rows from 0 to 5, size at a time, in the same elements.
	const list = `const rows = [...root.querySelectorAll('.row')];
		const draw = page => rows.forEach((row, i) => row.querySelector('b').firstChild.data = 'row ' + (Math.min(page, 6 / rows.length - 1) * rows.length + i));
		draw(0);`
	ways := map[string]string{
		"scrolled": `root.style.height = '6000px'; onscroll = () => draw(Math.floor(scrollY / 800))`,
		"pinned":   `root.style.height = '6000px'; root.firstChild.style = 'position:sticky;top:0'; onscroll = () => draw(Math.floor(scrollY / 800))`,
		"clicked":  `let page = 0; root.after(Object.assign(document.createElement('button'), {textContent: 'Next', onclick: () => draw(++page)}))`,
	}
	kinds := map[string][2]string{
		"items": {"<ul>", "<li class=row><b>-</b> Buy"},
		"table": {"<table><tr><th>Name<th>Action", "<tr class=row><td><b>-</b><td>Buy"},
		"cards": {"<div>", `<div class=row style="height:300px"><b>-</b> Buy</div>`},
	}
	var paths []string
	for way, script := range ways {
		for kind, markup := range kinds {
			for _, size := range []int{1, 2} {
				path := fmt.Sprint("/", way, "-", kind, size)
				s.app(path, "show('"+markup[0]+strings.Repeat(markup[1], size)+"');"+list+script)
				paths = append(paths, path)
			}
		}
	}
	s.app("/figures", `show('<div style="height:3000px"><h2>Card</h2><p class=n></p><p class=n></p></div>');
		(onscroll = () => root.querySelectorAll('.n').forEach((p, i) => p.textContent = scrollY + [' likes', ' views'][i]))()`)
	r := s.crawl(b, crawl.Config{NoFollow: true}, append(paths, "/figures")...)
	for _, path := range paths {
		r.hasRows(path, upTo(6))
		if !strings.HasPrefix(path, "/clicked") || strings.HasSuffix(path, "2") {
			r.has(path, 6, `class="row"`)
		}
	}
	r.has("/figures", 1, "likes")
}
