package localeenv

import "github.com/golaunch/golaunch/internal/contract"

func (j *Job) pmi(c *changes, who Identity) {
	if j.NoPMI {
		c.remove(contract.EnvPMIFD, contract.EnvPMIRank, contract.EnvPMISize)
		return
	}
	c.count(contract.EnvPMIFD, contract.PMIFD)
	c.count(contract.EnvPMIRank, who.ID)
	c.count(contract.EnvPMISize, who.Locales)
}
