package human

import (
	"testing"
	"time"
)

func TestWording(t *testing.T) {
	for _, tt := range []struct{ got, want string }{
		{Count(999), "999"},
		{Count(-123456), "-123,456"},
		{Count(1234567.6), "1,234,568"},
		{Compact(2_000_000), "2M"},
		{Compact(999_999), "1M"},
		{Compact(1254), "1.25k"},
		{Compact(0.5), "0.5"},
		{Plural(1, "row"), "1 row"},
		{Plural(1200, "row"), "1,200 rows"},
		{Duration(250 * time.Millisecond), "250ms"},
		{Duration(4230 * time.Millisecond), "4.2s"},
		{Duration(59600 * time.Millisecond), "1m"},
		{Duration(200 * time.Second), "3m 20s"},
		{Duration(65 * time.Minute), "1h 5m"},
		{Duration(51 * time.Hour), "2d 3h"},
		{Seconds(1e30), "over a century"},
		{Duration(1<<63 - 1), "over a century"},
		{Dollars(1234.5), "$1,234.50"},
		{Dollars(0.0000312), "$0.000031"},
		{Percent(0.974), "97%"},
		{Percent(0.0042), "0.42%"},
		{Clean("a\x1b[2J\n\u202eé"), `a\x1b[2J\n\u202eé`},
		{string(EscapeLines([]byte("é\t\x1b\u009b\u202e\r.\r\n"))), "é\t" + `\u001b\u009b\u202e\u000d.` + "\r\n"},
		{Clip("héllo", 5), "héllo"},
		{Clip("héllo!", 5), "héll…"},
	} {
		if tt.got != tt.want {
			t.Errorf("got %q, want %q", tt.got, tt.want)
		}
	}
}
