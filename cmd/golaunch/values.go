package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/golaunch/golaunch/partition"
)

// Each function here returns the setter for one kind of flag value.

func parsed[T any](into *T, parse func(string) (T, error)) func(string) error {
	return func(value string) (err error) {
		if *into, err = parse(value); err != nil {
			return selfExplaining{err}
		}
		return nil
	}
}

// selfExplaining marks an error that names the value itself.
type selfExplaining struct{ error }

func enable(into *bool) func(string) error {
	return func(value string) (err error) {
		if *into, err = strconv.ParseBool(value); err != nil {
			return errors.New("it is a switch; give it no value")
		}
		return nil
	}
}

func text(into *string) func(string) error {
	return func(value string) error {
		*into = value
		return nil
	}
}

func hostList(into *string) func(string) error {
	return func(value string) error {
		*into += "," + value
		return nil
	}
}

func words(into *[]string) func(string) error {
	return func(value string) error {
		split, err := shellquote.Split(value)
		if err != nil {
			return fmt.Errorf("%s; quote it as for a shell", strings.ToLower(err.Error()))
		}
		*into = append(*into, split...)
		return nil
	}
}

func variable(into *[]string) func(string) error {
	return func(value string) error {
		if strings.IndexByte(value, '=') < 1 {
			return errors.New("write NAME=VALUE")
		}
		*into = append(*into, value)
		return nil
	}
}

func countBetween(into *int, least, most int) func(string) error {
	return func(value string) (err error) {
		if *into, err = strconv.Atoi(strings.TrimSpace(value)); err != nil || *into < least || *into > most {
			return fmt.Errorf("write a whole number from %d to the limit of %d", least, most)
		}
		return nil
	}
}

func optionalCount(into **int) func(string) error {
	return func(value string) error {
		*into = new(int)
		return countBetween(*into, 0, partition.MaxLocalesPerNode)(value)
	}
}

// duration takes a bare number as seconds.
func duration(into *time.Duration, least time.Duration) func(string) error {
	return func(value string) (err error) {
		value = strings.ToLower(strings.TrimSpace(value))
		if strings.Trim(value, "0123456789.") == "" {
			value += "s"
		}
		if *into, err = time.ParseDuration(value); err != nil || *into < least {
			return fmt.Errorf("write a time of %v or more, such as 90s, 15m or 1h30m", least)
		}
		return nil
	}
}

// oneOf defines a flag that takes one of a few words, in any letter case.
func oneOf(name, argument, usage string, where scope, set func(string), choices ...string) option {
	return option{name: name, argument: argument, usage: usage, scope: where, choices: choices, set: func(value string) error {
		choice := strings.ToLower(strings.TrimSpace(value))
		if !slices.Contains(choices, choice) {
			return fmt.Errorf("use one of %s", strings.Join(choices, ", "))
		}
		set(choice)
		return nil
	}}
}
