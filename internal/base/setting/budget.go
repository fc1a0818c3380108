package setting

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// Budget returns what a count such as "3", or a share such as "20%", allows in a stack of the given size. A share is
// rounded up, and the default is 20%.
func Budget[T ~string](budget T, objects int) (int, error) {
	digits, isShare := strings.CutSuffix(cmp.Or(string(budget), "20%"), "%")
	n, err := strconv.ParseUint(digits, 10, 31)
	tooLarge := isShare && n > 100
	switch {
	case err != nil || tooLarge:
		return 0, fmt.Errorf("%q is not a count such as 3, or a share from 0%% to 100%%", budget)
	case isShare:
		return (objects*int(n) + 99) / 100, nil
	default:
		return int(n), nil
	}
}
