// Package oracle checks batchllm and its simulator against the official OpenAI and Anthropic SDKs.
// It is a module of its own, so that the SDKs stay out of users' builds. It holds only tests.
package oracle
