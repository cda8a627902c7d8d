package runner

import (
	"errors"
	"fmt"
	"time"
)

// A Reason is a way in which a job ends short of success. Test for one with errors.Is.
type Reason string

func (r Reason) Error() string { return string(r) }

// ErrRowsFailed means that the job finished, with more bad rows than it allows.
const ErrRowsFailed Reason = "rows_failed"

// ErrInterrupted means that the job was drained or its context cancelled.
const ErrInterrupted Reason = "interrupted"

// Reasons that last until someone fixes something.
const (
	ErrInvalidJob   Reason = "invalid_job"
	ErrInvalidInput Reason = "invalid_input"
	ErrOutputExists Reason = "output_exists"
	ErrStorage      Reason = "storage"
	ErrUnauthorized Reason = "unauthorized"
	ErrNoCredit     Reason = "no_credit"
	ErrUnknownModel Reason = "unknown_model"
	ErrUnreachable  Reason = "unreachable"
	ErrAllFailing   Reason = "all_failing"
	ErrMaxCost      Reason = "max_cost"
)

// Reasons that pass with time.
const (
	ErrDeadline   Reason = "deadline"
	ErrDailyQuota Reason = "daily_quota"
	ErrMaxWait    Reason = "max_wait"
	ErrLocked     Reason = "locked"
	ErrPending    Reason = "batches_pending"
)

// Temporary reports whether the same job may succeed later with nothing changed.
func (r Reason) Temporary() bool {
	switch r {
	case ErrDeadline, ErrDailyQuota, ErrMaxWait, ErrLocked, ErrPending:
		return true
	default:
		return false
	}
}

// A StopError is every error that this package returns. Its text never holds a key.
type StopError struct {
	Reason Reason
	// Err says what happened. Where it suggests a remedy, it names the command's flag for a Job's field.
	Err error
	// Endpoint is the address at fault, if one is.
	Endpoint string
	// RetryAt is when to come back, if that is known.
	RetryAt time.Time
}

func (e *StopError) Error() string { return e.Err.Error() }

// Unwrap returns the Reason and the cause.
func (e *StopError) Unwrap() []error { return []error{e.Reason, e.Err} }

func stopf(reason Reason, format string, args ...any) *StopError {
	return &StopError{Reason: reason, Err: fmt.Errorf(format, args...)}
}

// because gives an error a reason, unless it is nil or has one.
func because(reason Reason, err error) error {
	if _, stop := errors.AsType[*StopError](err); stop || err == nil {
		return err
	}
	return &StopError{Reason: reason, Err: err}
}

// asStop takes an error with no reason of its own to come from the disk.
func asStop(err error) *StopError {
	stop, _ := errors.AsType[*StopError](because(ErrStorage, err))
	return stop
}
