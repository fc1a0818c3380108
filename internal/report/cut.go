package report

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// block is a code block in Markdown, with what stands before and after it. With no items it is left out.
type block struct {
	open, closing string
	items         []item
	// removals is set if the items are of what goes, which is never left out.
	removals []entry
}

// item is a line, and after it those that say more.
type item []string

func (i item) size() (n int) {
	for _, line := range i {
		n += len(line) + 1
	}
	return n
}

var backticks = regexp.MustCompile("`{3,}")

func (b *block) String() string {
	if len(b.items) == 0 {
		return ""
	}

	content, fence := strings.Join(slices.Concat(b.items...), "\n"), "```"
	for _, run := range backticks.FindAllString(content, -1) {
		fence = strings.Repeat("`", max(len(fence), len(run)+1))
	}
	return b.open + fence + "text\n" + content + "\n" + fence + "\n\n" + b.closing
}

// fit cuts blocks down to some room, and returns the number of lines that it has taken out. The tiers come in the order of their
// claims. Each but the last leaves a quarter of what it finds to those after it, and the blocks of one share alike.
func fit(room int, tiers ...[]*block) (cut int) {
	if sum(sizesOf(slices.Concat(tiers...))) <= room {
		return 0
	}

	for i, tier := range tiers {
		own := room
		if i < len(tiers)-1 {
			own -= min(room/4, sum(sizesOf(slices.Concat(tiers[i+1:]...))))
		}
		for j, share := range shares(own, sizesOf(tier)) {
			cut += tier[j].cutTo(share)
		}
		room -= sum(sizesOf(tier))
	}
	return cut
}

func sizesOf(blocks []*block) []int {
	sizes := make([]int, len(blocks))
	for i, b := range blocks {
		sizes[i] = len(b.String())
	}
	return sizes
}

func sum(numbers []int) (total int) {
	for _, n := range numbers {
		total += n
	}
	return total
}

// shares divides room equally, and gives what one does not need to the others.
func shares(room int, needs []int) []int {
	order := make([]int, len(needs))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(needs[a], needs[b]) })

	given := make([]int, len(needs))
	for n, i := range order {
		given[i] = min(needs[i], max(room, 0)/(len(order)-n))
		room -= given[i]
	}
	return given
}

// cutMark is the room for the line that says what is missing.
const cutMark = 40

// cutTo keeps each item's first line for as long as it can, and gives the rest of the room to their details alike.
func (b *block) cutTo(room int) (cut int) {
	whole := len(b.String())
	if whole <= room {
		return 0
	}

	before := len(slices.Concat(b.items...))
	heads, details := make(item, len(b.items)), make([]int, len(b.items))
	for i, it := range b.items {
		heads[i] = it[0]
		details[i] = it[1:].size()
	}
	room -= whole - heads.size() - sum(details) // That is the fences and what is around them.

	switch {
	case heads.size() <= room:
		for i, share := range shares(room-heads.size(), details) {
			kept, left := first(b.items[i][1:], share)
			b.items[i] = append(item{heads[i]}, kept...)
			cut += left
		}
		return cut
	case b.removals != nil:
		b.items = plainItems(condense(b.removals, room))
		return before - len(b.items)
	default:
		kept, left := first(heads, room)
		b.items = plainItems(kept)
		return before - len(heads) + left
	}
}

// first returns as many lines as fit, then one that counts the others if there is room for that, and their number.
func first(lines item, room int) (kept item, left int) {
	if lines.size() <= room {
		return lines, 0
	}
	if room -= cutMark; room < 0 {
		return nil, len(lines)
	}

	for _, line := range lines {
		if room -= len(line) + 1; room < 0 {
			break
		}
		kept = append(kept, line)
	}
	left = len(lines) - len(kept)
	return append(kept, fmt.Sprintf("            ... %d more", left)), left
}

// condense is for more deletes than there is room for lines. It gives each kind one, with its count and as many names as fit.
// What holds data gets its names in first.
func condense(entries []entry, room int) []string {
	names, protected := map[string]item{}, map[string]bool{}
	for _, e := range entries {
		c := e.changes[0]
		ref := refOf(c)
		key := fmt.Sprintf("  %-7s %s", c.Op, Plain(c.Kind))
		names[key] = append(names[key], Plain(ref.ID()))
		protected[key] = ref.HoldsData()
	}

	keys := slices.Sorted(maps.Keys(names))
	lines := make(item, len(keys))
	for i, key := range keys {
		lines[i] = fmt.Sprintf("%s, %d in all:", key, len(names[key]))
	}

	for _, turn := range []bool{true, false} {
		needs := make([]int, len(keys))
		for i, key := range keys {
			if protected[key] == turn {
				needs[i] = names[key].size()
			}
		}
		for i, share := range shares(room-lines.size(), needs) {
			if kept, _ := first(names[keys[i]], share); needs[i] > 0 && len(kept) > 0 {
				kept[len(kept)-1] = strings.TrimSpace(kept[len(kept)-1])
				lines[i] += " " + strings.Join(kept, " ")
			}
		}
	}
	return lines
}
