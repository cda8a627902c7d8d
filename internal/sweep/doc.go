// Package sweep holds the tests that judge the pace of whole jobs, in virtual time.
//
// A scenario is a provider and a workload. It can be rehearsed, which plays the throttle
// directly against the model of the quota and takes milliseconds, or performed, which goes
// through runner.Run, HTTP and the simulator. docs/throttle.md gives the commands.
package sweep
