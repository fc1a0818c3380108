package config

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// Budget is a count, such as "3", or a share of a stack's objects, such as "20%". The zero value is 20%.
type Budget string

// Of returns what b allows in a stack of the given size. A share is rounded up.
func (b Budget) Of(objects int) (int, error) {
	digits, share := strings.CutSuffix(string(cmp.Or(b, "20%")), "%")
	n, err := strconv.ParseUint(digits, 10, 31)
	switch {
	case err != nil || share && n > 100:
		return 0, fmt.Errorf("%q is not a count such as 3, or a share from 0%% to 100%%", string(b))
	case share:
		return (objects*int(n) + 99) / 100, nil
	default:
		return int(n), nil
	}
}
