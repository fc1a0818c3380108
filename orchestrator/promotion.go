package orchestrator

import (
	"context"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/override"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/source/workload"
	"github.com/belay/belay/internal/store"
)

// withPromotion gives a request the images of the stack that it names, unless its saved plan has brought them.
func withPromotion(ctx context.Context, s *session, asked request) (request, error) {
	if asked.imagesFrom == "" || asked.promotion.From != "" {
		return asked, nil
	}
	if asked.imagesFrom == s.key {
		return asked, fault.New(fault.Input, "--images-from names the stack itself").WithHint("Name another stack of the config.")
	}
	from, err := s.sibling(asked.imagesFrom)
	if err != nil {
		return asked, fault.New(fault.Input, "--images-from: %w", err)
	}

	asked.promotion, err = peek(ctx, from.settings, func(other *session) (override.Promotion, error) {
		return lastGoodImages(ctx, other, s)
	})
	if err != nil {
		return asked, fmt.Errorf("--images-from: %w", err)
	}
	s.Phase("load")
	s.Progress(fmt.Sprintf("taking the images of %s, revision %d", asked.promotion.From, asked.promotion.Revision))
	return asked, nil
}

func lastGoodImages(ctx context.Context, from *session, log runlog.Log) (p override.Promotion, _ error) {
	reader, err := from.backend.Open(ctx)
	if err != nil {
		return p, err
	}
	history, err := reader.Revisions.History(ctx)
	if err != nil {
		return p, err
	}

	good := history.LastGood()
	if good.ID == 0 || good.Empty {
		return p, fault.New(fault.NoRevision, "it has no good revision, or has been destroyed since")
	}
	if good.ID != history.Newest().ID {
		log.Warn("revision %d of %s has not succeeded, so the images are those of its revision %d",
			history.Newest().ID, from.key, good.ID)
	}
	passed, err := reader.Revisions.LastPassed(ctx, history)
	if err != nil {
		return p, err
	}

	p = override.Promotion{From: from.key, Revision: good.ID}
	for _, part := range passed {
		if part.ID != good.ID {
			log.Warn("a deploy of %s in %s has failed, so its images are those of revision %d", part.Workload.Name, from.key, part.ID)
		}
		images, withheld, err := imagesOf(part)
		if err != nil {
			return p, err
		}

		set := map[string]string{}
		for name, image := range part.Overrides.Of(part.Workload.Name).Images {
			set[name] = image.Reference
		}
		p.Add(images, withheld, object.OverlaidImages(from.stack.Images, set))
	}
	return p, nil
}

func imagesOf(part store.Passed) (_ override.Seen, withheld []string, _ error) {
	if part.Program {
		images, withheld := imagesOfProgram(part.Versions.Images)
		return images, withheld, nil
	}
	return workload.ImagesOf(plan.Content{Workloads: []plan.Workload{part.Workload}})
}

// imagesOfProgram goes by what was live, since its revision does not have what is inside a Release.
func imagesOfProgram(live []string) (images override.Seen, withheld []string) {
	images = override.Seen{}
	for _, reference := range live {
		images.Add(object.ImageName(reference), reference)
		if strings.Contains(reference, redact.Mask) {
			withheld = append(withheld, object.ImageName(reference))
		}
	}
	return images, withheld
}
