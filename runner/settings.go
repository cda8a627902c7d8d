package runner

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/io/journal"
	"github.com/batchllm/batchllm/io/record"
)

// soleModel returns the model that a later run of the job should fall back on.
func (r *run) soleModel() string {
	if given := cmp.Or(r.job.Overrides.Model, r.job.Defaults.Model); given != "" || len(r.opening.Models) != 1 {
		return given
	}
	return r.opening.Models[0]
}

// settings describes the job's settings: short ones as they are, and the others by a hash.
func (r *run) settings(model string) map[record.Setting]string {
	typed, defaults, rows := r.job.Overrides, r.job.Defaults, r.job.Rows
	params := map[string]jsontext.Value{}
	maps.Copy(params, defaults.Params)
	maps.Copy(params, typed.Params)
	var paramText strings.Builder
	for _, name := range slices.Sorted(maps.Keys(params)) {
		fmt.Fprintf(&paramText, "%s=%s\n", name, params[name])
	}
	settings := map[record.Setting]string{
		record.SettingEndpoint:   strings.Join(slices.Sorted(slices.Values(r.addresses())), ", "),
		record.SettingModel:      model,
		record.SettingSystem:     digest(cmp.Or(typed.System, defaults.System)),
		record.SettingTemplate:   digest(rows.Template + rows.Field + rows.ImageField),
		record.SettingParams:     digest(paramText.String()),
		record.SettingSchema:     digest(string(rows.Schema)),
		record.SettingMaxTokens:  number(cmp.Or(typed.MaxTokens, defaults.MaxTokens)),
		record.SettingDimensions: number(cmp.Or(typed.Dimensions, defaults.Dimensions)),
		settingChunk:             number(rows.Chunk),
		settingOverlap:           number(rows.Overlap),
		settingSamples:           number(rows.Samples),
	}
	if temperature := cmp.Or(typed.Temperature, defaults.Temperature); temperature != nil {
		settings[record.SettingTemperature] = strconv.FormatFloat(*temperature, 'g', -1, 64)
	}
	maps.DeleteFunc(settings, func(_ record.Setting, value string) bool { return value == "" })
	return settings
}

// Settings that shape the items of a job, and are no part of any one request.
const (
	settingChunk   record.Setting = "chunk"
	settingOverlap record.Setting = "overlap"
	settingSamples record.Setting = "samples"
)

const digestMark = "#"

func digest(text string) string {
	if text == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(text))
	return digestMark + hex.EncodeToString(sum[:8])
}

func number(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}

func (r *run) addresses() []string {
	var addresses []string
	for _, endpoint := range r.endpoints {
		addresses = append(addresses, endpoint.address)
	}
	return addresses
}

// differences lists the settings in which two runs differ, but for those to ignore.
func differences(was, is map[record.Setting]string, ignore ...record.Setting) []record.Setting {
	all := maps.Clone(is)
	maps.Copy(all, was)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(setting record.Setting) bool {
		return was[setting] == is[setting] || slices.Contains(ignore, setting)
	})
}

// changedFrom returns the newest run whose settings differ from these, and in what. It looks back to
// the last one that answered every row on its own settings, since a change before that is paid for.
func (r *run) changedFrom(now map[record.Setting]string) (*journal.Run, []record.Setting) {
	for _, past := range slices.Backward(r.state.history.Runs) {
		if changed := differences(past.Settings, now, append([]record.Setting{settingSamples}, r.job.Rerun.KeepAnswers...)...); len(changed) > 0 {
			return past, changed
		}
		var opening Opening
		if json.Unmarshal(past.Opening, &opening) != nil || past.Finished() && !past.Trial && len(opening.KeepAnswers) == 0 {
			break
		}
	}
	return nil, nil
}

func paidText(text record.Key, copy int) uint64 {
	return binary.LittleEndian.Uint64(text[:]) + uint64(copy)
}

// paidTexts returns a hash of every copy of a text that the job has ever paid for or ordered, and
// their number with repeats. They only word a notice, so a record that cannot be read is left to
// recall and the batcher to report.
func (r *run) paidTexts() (texts *hashes, count int) {
	texts = new(hashes)
	if r.state.history.Answers > 0 {
		_ = r.state.Entries(func(entry *journal.Entry) {
			if entry.Billed {
				texts.add(paidText(entry.Fingerprint.Text, entry.Copy))
			}
		})
	}
	_ = r.state.eachOrdered(func(it *journal.Item) { texts.add(paidText(it.Fingerprint.Text, it.Copy)) })
	count = texts.count()
	texts.sort()
	return texts, count
}

// changeNotice names the settings that have changed since the stored answers were bought, and what that costs.
func (in *intake) changeNotice() string {
	now := in.settings(in.soleModel())
	last, changed := in.changedFrom(now)
	if last == nil || in.opening.ToSend == 0 {
		return ""
	}
	again := in.again
	if slices.ContainsFunc(changed, func(s record.Setting) bool {
		return s == record.SettingTemplate || s == settingChunk || s == settingOverlap
	}) {
		// The texts themselves may differ now, so they cannot tell an old row from a new one.
		_, paid := in.paid()
		again = max(again, min(in.opening.ToSend, paid-in.opening.Stored))
	}
	if again <= 0 {
		return ""
	}
	var named, keepable []string
	for _, setting := range changed {
		if was, is := last.Settings[setting], now[setting]; strings.HasPrefix(was+is, digestMark) {
			named = append(named, string(setting))
		} else {
			named = append(named, fmt.Sprintf("%s (%s → %s)", setting, cmp.Or(was, "none"), cmp.Or(is, "none")))
		}
		fromDemo := setting == record.SettingEndpoint && (last.Provider == demoProvider || now[setting] == demoProvider)
		if setting != settingChunk && setting != settingOverlap && !fromDemo {
			keepable = append(keepable, string(setting))
		}
	}
	since := "an earlier run"
	if last == in.state.history.Last() {
		since = "the last run"
	}
	notice := fmt.Sprintf("Changed since %s: %s. That sends %s again.", since, strings.Join(named, ", "), human.Plural(again, in.noun()))
	if len(keepable) == len(changed) {
		notice += fmt.Sprintf(" To keep the old answers, add --keep-answers %s.", strings.Join(keepable, ","))
	}
	return notice
}

// noun is what the user would call an item.
func (r *run) noun() string {
	switch {
	case r.job.Rows.Chunk > 0:
		return "chunk"
	case r.job.Rows.Samples > 1:
		return "sample"
	default:
		return "row"
	}
}
