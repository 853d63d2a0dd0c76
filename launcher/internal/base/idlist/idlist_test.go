package idlist

import "testing"

func TestParse(t *testing.T) {
	list, err := Parse(" 7 , 0,2-4")
	var members []int
	for id := range 10 {
		if list.Contains(id) {
			members = append(members, id)
		}
	}
	if got := Name(members); err != nil || got != "locales 0,2-4,7" || list.Max() != 7 {
		t.Errorf("got %s up to %d, %v", got, list.Max(), err)
	}
	for _, bad := range []string{"", "1,", "-1", "3-1", "1--2", "a", "1-2-3", "99999999999999999999"} {
		if _, err := Parse(bad); err == nil {
			t.Errorf("%q is accepted", bad)
		}
	}
}

func TestALongListIsCutAndCounted(t *testing.T) {
	var even []int
	for id := 0; id < 1000; id += 2 {
		even = append(even, id)
	}
	if got := Format(even); got != "0,2,4,6,8,10,12,14,16,18,... (500)" {
		t.Error(got)
	}
}
