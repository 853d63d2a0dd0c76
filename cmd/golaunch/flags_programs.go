package main

// programFlags are the flags that adapt a job to a kind of program.
func (c *command) programFlags() group {
	j := &c.job
	return group{"Kinds of program", []option{
		{name: "torch", usage: "set up torch.distributed", set: enable(&j.Torch), common: true},
	}}
}
