package npy

import (
	"fmt"
	"strconv"
	"strings"
)

// literal is a value in the part of Python that headers are written in.
type literal struct {
	kind   literalKind
	text   string
	number int       // also 1 for True
	items  []literal // of a tuple or a list
}

type literalKind int

const (
	missing literalKind = iota
	quoted
	integer
	truth
	sequence
)

// maxNesting bounds the parser's stack.
const maxNesting = 100

// parser keeps its first error, after which it finds nothing more.
type parser struct {
	rest string
	err  error
}

func parseDictionary(text string) (map[string]literal, error) {
	p := parser{rest: text}
	entries := map[string]literal{}
	p.expect("{")
	p.eachUntil("}", func() {
		key := p.value(0)
		p.expect(":")
		entries[key.text] = p.value(0)
	})
	if strings.TrimSpace(p.rest) != "" {
		p.fail("its end")
	}
	return entries, p.err
}

func (p *parser) fail(expected string) {
	if p.err == nil {
		p.err = fmt.Errorf("expected %s at %.20q", expected, p.rest)
	}
	p.rest = ""
}

func (p *parser) accept(token string) (found bool) {
	p.rest, found = strings.CutPrefix(strings.TrimLeft(p.rest, " \t\r\n"), token)
	return found
}

func (p *parser) expect(token string) {
	if !p.accept(token) {
		p.fail(strconv.Quote(token))
	}
}

// eachUntil reads items with commas between them, and perhaps after the last.
func (p *parser) eachUntil(closer string, readItem func()) {
	for p.err == nil && !p.accept(closer) {
		readItem()
		if !p.accept(",") {
			p.expect(closer)
			return
		}
	}
}

func (p *parser) value(depth int) literal {
	switch {
	case depth > maxNesting:
		p.fail("less nesting")
		return literal{}
	case p.accept("True"):
		return literal{kind: truth, number: 1}
	case p.accept("False"):
		return literal{kind: truth}
	case p.accept("("):
		return p.sequence(")", depth)
	case p.accept("["):
		return p.sequence("]", depth)
	case p.accept("'"):
		return p.quoted("'")
	case p.accept(`"`):
		return p.quoted(`"`)
	}
	return p.integer()
}

func (p *parser) sequence(closer string, depth int) literal {
	l := literal{kind: sequence}
	p.eachUntil(closer, func() { l.items = append(l.items, p.value(depth+1)) })
	return l
}

// quoted knows no escapes, as no type or name of a Go field needs one.
func (p *parser) quoted(quote string) literal {
	text, rest, found := strings.Cut(p.rest, quote)
	if !found {
		p.fail("a string that ends")
	}
	p.rest = rest
	return literal{kind: quoted, text: text}
}

func (p *parser) integer() literal {
	rest := strings.TrimLeft(p.rest, "0123456789")
	number, err := strconv.Atoi(p.rest[:len(p.rest)-len(rest)])
	if err != nil {
		p.fail("a name or a possible size")
		return literal{}
	}
	p.rest = strings.TrimPrefix(rest, "L") // as Python 2 wrote them
	return literal{kind: integer, number: number}
}
