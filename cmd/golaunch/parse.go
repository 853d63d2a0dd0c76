package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

func (c *command) parse(args []string) error {
	c.flags = pflag.NewFlagSet("golaunch", pflag.ContinueOnError)
	c.flags.SetInterspersed(false)
	c.flags.SetOutput(io.Discard)
	var refusal error
	for _, o := range c.options() {
		set := func(value string) error {
			c.given = append(c.given, given{o, value})
			refusal = o.apply(value)
			return refusal
		}
		if o.argument == "" {
			c.flags.BoolFuncP(o.name, o.short, o.usage, set)
		} else {
			c.flags.FuncP(o.name, o.short, o.usage, set)
		}
	}
	args, err := c.normalise(args)
	if err != nil {
		return err
	}
	if err := c.flags.Parse(args); refusal != nil {
		return refusal
	} else if err != nil {
		return fmt.Errorf("%w; see --help", err)
	}
	c.job.Args = c.flags.Args()
	return c.checkTogether()
}

func (o *option) apply(value string) error {
	if strings.TrimSpace(value) == "" && o.name != "system-launcher-flags" {
		return fmt.Errorf("%s is empty; write %s %s", o.spelling(), o.spelling(), o.argument)
	}
	err := o.set(value)
	if _, complete := errors.AsType[selfExplaining](err); complete || err == nil {
		return err
	}
	return fmt.Errorf("bad %s %.80q: %w", o.spelling(), value, err)
}

// normalise walks the arguments up to the program. It rewrites -nl, which pflag
// would read as -n and -l, and refuses unknown flags with a suggestion.
func (c *command) normalise(args []string) ([]string, error) {
	args = slices.Clone(args)
	for i := 0; i < len(args) && args[i] != "--" && len(args[i]) > 1 && args[i][0] == '-'; i++ {
		if value, isLocales := strings.CutPrefix(args[i], "-nl"); isLocales {
			if args[i] = "--" + localesFlag; value != "" {
				args[i] += "=" + strings.TrimPrefix(value, "=")
			}
		}
		word, _, hasValue := strings.Cut(args[i], "=")
		if strings.Trim(word[1:], "vqh") == "" {
			continue
		}
		flag := c.flags.Lookup(strings.TrimPrefix(word, "--"))
		if flag == nil {
			return nil, fmt.Errorf("unknown flag %.80q; %s", word, c.suggest(word))
		}
		if flag.NoOptDefVal == "" && !hasValue {
			if i++; i == len(args) {
				return nil, fmt.Errorf("%s needs a value; see --help", strings.Replace(word, "--"+localesFlag, "-nl", 1))
			}
		}
	}
	return args, nil
}

func (c *command) checkTogether() error {
	if c.batchScript && len(c.job.Args) == 0 {
		return errors.New("--generate-sbatch-script needs the program that the script will run")
	}
	for _, flag := range c.given {
		if c.wrap && flag.option.scope != anywhere {
			return fmt.Errorf("%s does not go with --wrap, where the outer launcher runs the job; drop one of them", flag.option.spelling())
		}
	}
	return nil
}

// flagsForScript returns the flags that the golaunch inside a job script needs.
func (c *command) flagsForScript() []string {
	var flags []string
	for _, flag := range c.given {
		switch {
		case flag.option.scope == outerOnly:
		case flag.option.argument != "":
			flags = append(flags, flag.option.spelling(), flag.value)
		case flag.value == "true":
			flags = append(flags, flag.option.spelling())
		default:
			flags = append(flags, flag.option.spelling()+"="+flag.value)
		}
	}
	return flags
}
