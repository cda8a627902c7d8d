package tokens

import (
	"encoding/base64"
	"image"
	_ "image/gif" // each registers a reader of its header
	_ "image/jpeg"
	_ "image/png"
	"math"
	"strings"
)

// likelyPerFile is a guess at a short document, which the reported usage then corrects.
const likelyPerFile = 3000

// A picture is what its cost depends on. Its size is 0 by 0 when that cannot be read.
type picture struct {
	width, height float64
	lowDetail     bool
}

// newPicture takes base64, or a URL of any kind.
func newPicture(source, detail string) picture {
	if strings.HasPrefix(source, "data:") {
		_, source, _ = strings.Cut(source, ",")
	}
	// An unreadable header leaves the size unknown.
	config, _, _ := image.DecodeConfig(base64.NewDecoder(base64.StdEncoding, strings.NewReader(source)))
	return picture{float64(config.Width), float64(config.Height), detail == "low"}
}

// likely follows Anthropic's rule for its models, and OpenAI's rule of tiles for all others.
func (p picture) likely(model string) int {
	width, height := p.width, p.height
	if width*height == 0 {
		width, height = 1024, 1024
	}
	if strings.Contains(model, "claude") {
		const pixelsPerToken, most = 750, 1600
		return int(min(math.Ceil(width*height/pixelsPerToken), most))
	}
	const base, perTile, tile, longest, shortest = 85, 170, 512, 2048, 768
	if p.lowDetail {
		return base
	}
	scale := min(1, longest/max(width, height), shortest/min(width, height))
	return base + perTile*int(math.Ceil(width*scale/tile)*math.Ceil(height*scale/tile))
}

// most allows for the dearest rules: small patches at a multiple of the price of text,
// servers that enlarge a small picture, and gpt-4o-mini, which bills 33 times the usual count.
func (p picture) most(model string) int {
	const patch, perPatch, least, most = 28, 2.5, 5000, 50_000
	if p.width*p.height == 0 || strings.Contains(model, "4o-mini") {
		return most
	}
	return int(min(max(math.Ceil(p.width/patch)*math.Ceil(p.height/patch)*perPatch, least), most))
}
