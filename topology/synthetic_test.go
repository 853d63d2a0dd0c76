package topology

import "testing"

func TestSynthetic(t *testing.T) {
	for description, want := range map[string]string{
		"pack:2 numa:2 core:1 pu:2":                       "0-1/0/0/-1 2-3/0/1/-1 4-5/1/2/-1 6-7/1/3/-1",
		" NUMANode:1(memory=1GB) Socket:2 L2Cache:1 PU:1": "0/0/0/0 1/1/0/1",
		"pack:1 l3:2 l2:2 l1d:1 l1i:1 co:1":               "0/0/0/0 1/0/0/0 2/0/0/1 3/0/0/1",
		"pack:2 [numa] [numa] core:1 pu:1":                "0/0/0/-1 1/1/2/-1",
		"pack:2 [numa(indexes=8,0)] pu:1":                 "0/0/8/-1 1/1/0/-1",
		"pack:2 core:2 pu:2(indexes=core:pack)":           "0,4/0/0/-1 1,5/0/0/-1 2,6/1/0/-1 3,7/1/0/-1",
		"pack:2 core:2 pu:2(indexes=pack:core)":           "0,4/0/0/-1 2,6/0/0/-1 1,5/1/0/-1 3,7/1/0/-1",
		"core:2 pu:2(indexes=2*2:1*2)":                    "0,2/0/0/-1 1,3/0/0/-1",
		"core:2 pu:2(indexes=9,4,0,1)":                    "0-1/0/0/-1 4,9/0/0/-1",
		"2 1 2 2":                                         "0-1/0/0/-1 2-3/0/0/-1 4-5/1/1/-1 6-7/1/1/-1",
		"2 [numa] 1 2":                                    "0-1/0/0/-1 2-3/1/1/-1",
		"2":                                               "0/0/0/-1 1/0/0/-1",
	} {
		same(t, description, outline(mustLoad(t, description)), want)
	}
}

func TestBadSynthetic(t *testing.T) {
	for description, want := range map[string]string{
		"pack:2 cores:8":             `at "cores:8": unknown type "cores"`,
		"pack:2 core":                "TYPE:COUNT",
		"pack:0":                     "1 or more",
		"pack:-1":                    "1 or more",
		"pack:2 4 pu:2":              "every level a type",
		"pu:2 core:2":                "last level",
		"core:2 core:2":              "two core levels",
		"pack:2(size=1":              "never closed",
		"pack:2 [core]":              "only [numa]",
		"numa:2 [numa] pu:1":         "not both",
		"[numa]":                     "no levels",
		"pu:2(indexes=0)":            "1 numbers for 2",
		"pu:2(indexes=1,1)":          "same number",
		"pu:2(indexes=0,16384)":      "16384",
		"pu:4(indexes=1*3)":          "evenly",
		"core:2 pu:2(indexes=l3:pu)": "no l3 level",
	} {
		_, _, err := Load(description)
		refused(t, err, description, want)
	}
}
