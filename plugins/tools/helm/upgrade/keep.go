package upgrade

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var indentation = regexp.MustCompile(`\n[ \t]+`)

// keeper chooses, for each draw of a chart, the value that the cluster has.
type keeper struct {
	pool *pool
	// The draws of the first render, and of its decoy.
	draws, decoys []draw
	// The parts that stand in some object as they were drawn, and what the cluster has there.
	shown map[part]bool
	found map[part]string
	// The draws of the CAs that were kept, by certificate.
	authorities map[string]int
	// Set when a CA had to be given up, which takes another render.
	again bool
}

// keep gives the objects with their live values, and the fields that are generated.
func (u *upgrade) keep(fresh *rendering, checksums []field) (*rendering, []field, error) {
	if len(fresh.draws) == 0 {
		return fresh, nil, nil
	}
	other, err := u.decoyOf(fresh, func(part) bool { return true })
	if err != nil {
		// The chart looks into a random value, so the second render needs real ones.
		other, err = u.render(u.cluster.lookup, newPool(nil).take, false)
	}
	if err != nil {
		return nil, nil, err
	}
	if err := refuseRandomNames(fresh.objects, other.objects); err != nil {
		return nil, nil, err
	}
	fields := differingFields(fresh.objects, other.objects, u.cluster.live)
	if len(u.cluster.open) > 0 {
		return fresh, fields, nil
	}

	k := keeper{pool: u.pool, draws: fresh.draws, decoys: other.draws}
	if err := k.search(fields); err != nil {
		return nil, nil, err
	}
	kept := fresh
	for k.again = len(k.found) > 0; k.again; {
		k.again, k.authorities = false, map[string]int{}
		if kept, err = u.render(u.cluster.lookup, k.choose, false); err != nil {
			return nil, nil, fmt.Errorf("with the generated values that the cluster has: %w", err)
		}
	}
	isUnshown := func(p part) bool { return !k.shown[p] }
	var derived []field
	if len(k.shown) == 0 {
		derived = fields
	} else if len(k.shown) < len(needles(fresh.draws, other.draws)) || slices.ContainsFunc(fresh.draws, isTime) {
		if other, err := u.decoyOf(kept, isUnshown); err == nil {
			derived = differingFields(kept.objects, other.objects, u.cluster.live)
		}
	}
	return kept, fields, u.keepDerived(kept.objects, derived, checksums, isUnshown)
}

func isTime(d draw) bool { return d.function == "now" }

// decoyOf renders again, with decoys in place of some parts.
func (u *upgrade) decoyOf(original *rendering, replaces func(part) bool) (*rendering, error) {
	return u.render(u.cluster.lookup, func(index int, d draw) (value, error) {
		if !isRepeated(original.draws, index, d) {
			return constantValue(index, d)
		}
		chosen, decoy := original.draws[index].value, decoy(original.draws[index])
		if replaces(part{index, false}) {
			chosen.text = decoy.text
		}
		if replaces(part{index, true}) {
			chosen.key = decoy.key
		}
		return chosen, nil
	}, false)
}

// isRepeated is false if a random value has led a render another way.
func isRepeated(draws []draw, index int, d draw) bool {
	return index < len(draws) && draws[index].function == d.function
}

func refuseRandomNames(objects, others []Object) error {
	for i := range min(len(objects), len(others)) {
		if one := objects[i].reference(); one != others[i].reference() && !objects[i].isHook() {
			return fmt.Errorf("a %s gets a new name in each render; give it a fixed one", one.Kind)
		}
	}
	return nil
}

// search finds the live value of each part. Where copies disagree, a Secret's own key is believed.
func (k *keeper) search(fields []field) error {
	k.shown, k.found = map[part]bool{}, map[part]string{}
	ranks, doubts := map[part]int{}, map[part]field{}
	needles := needles(k.draws, k.decoys)
	for _, outer := range fields {
		f, spans := outer.spans(needles)
		found, doubtful := f.locate(spans)
		for i, live := range found {
			if !spans[i].isDrawn() {
				continue
			}
			p, rank := spans[i].needle.part, 1
			if doubtful[i] {
				doubts[p] = f
			}
			if f.object.isSecret() {
				rank += 2
			}
			if strings.TrimSpace(f.text) == f.text[spans[i].start:spans[i].end] {
				rank++
			}
			if pemBlock.MatchString(live) && pemBlock.MatchString(spans[i].needle.text) {
				live = indentation.ReplaceAllString(live, "\n") + "\n"
			}
			if k.shown[p] = true; live != "" && rank > ranks[p] {
				k.found[p], ranks[p] = live, rank
			}
		}
	}
	for _, n := range needles {
		if f, isDoubtful := doubts[n.part]; isDoubtful && k.found[n.part] == "" {
			return f.ambiguity()
		}
	}
	return nil
}

func (k *keeper) choose(index int, d draw) (value, error) {
	if !isRepeated(k.draws, index, d) {
		return k.pool.take(index, d)
	}
	if live, found := k.live(index, d); found && k.fits(index, d, live) {
		k.authorities[live.text] = index
		return live, nil
	}
	if ca, isSigned := issuer(d); isSigned && !arePair(ca.Cert, ca.Key) {
		// Charts seldom store their CA's key, so a new certificate takes a new CA.
		if authority, wasKept := k.authorities[ca.Cert]; wasKept {
			delete(k.found, part{authority, false})
			delete(k.found, part{authority, true})
			k.again = true
			return k.draws[index].value, nil
		}
	}
	return k.pool.take(index, d)
}

// live gives a draw's value if the cluster has all of it that the chart shows.
func (k *keeper) live(index int, d draw) (live value, found bool) {
	live = k.draws[index].value
	if key, isGiven := givenKey(d); isGiven {
		live.key = key
	}
	for isKey, text := range map[bool]*string{false: &live.text, true: &live.key} {
		if p := (part{index, isKey}); k.shown[p] {
			if *text, found = k.found[p]; !found {
				return live, false
			}
		}
	}
	return live, found
}

// fits says whether the function could have given this value for these arguments.
func (k *keeper) fits(index int, d draw, live value) bool {
	switch {
	case d.function == "randInt":
		number, err := strconv.Atoi(live.text)
		return err == nil && d.arguments[0].(int) <= number && number < d.arguments[1].(int)
	case protectsItsArgument(d.function):
		return k.hasUnknownArgument(index) || protects(d, live.text)
	case live.key != "" && k.shown[part{index, false}]:
		if key, isGiven := givenKey(d); isGiven && !k.isUnshown(key) && !arePair(live.text, key) {
			return false
		}
		ca, _ := issuer(d)
		return certifies(d, live.text, !k.isUnshown(ca.Cert))
	}
	return true
}

// hasUnknownArgument is true if a draw is made of a random value that cannot be read from the cluster.
func (k *keeper) hasUnknownArgument(index int) bool {
	if !isRepeated(k.decoys, index, k.draws[index]) || k.draws[index].signature == k.decoys[index].signature {
		return false
	}
	arguments := fmt.Sprint(k.draws[index].arguments...)
	for p := range k.shown {
		if strings.Contains(arguments, k.draws[p.draw].value.text) {
			return false
		}
	}
	return true
}

// isUnshown is true for a generated certificate or key that is in no object, so that nothing must match it.
func (k *keeper) isUnshown(text string) bool {
	index := slices.IndexFunc(k.draws, func(d draw) bool { return d.value.text == text })
	return index >= 0 && !k.shown[part{index, false}]
}
