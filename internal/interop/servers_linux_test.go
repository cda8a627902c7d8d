package interop

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

const serverKey = "sk-interop-4f1d7c"

// need returns the path of a program, or ends a test that cannot run without it.
func need(t *testing.T, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		lacking(t, program+" is not on PATH")
	}
	return path
}

func lacking(t *testing.T, what string) {
	t.Helper()
	if os.Getenv("INTEROP_REQUIRED") != "" {
		t.Fatal(what + ", and INTEROP_REQUIRED is set")
	}
	t.Skip(what)
}

func writeFile(t *testing.T, dir, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func freeAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

// child makes a command that ends with the test, even if the test's own process is killed.
func child(t *testing.T, program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), program, args...)
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return command
}

// serve starts a server and waits until it is ready.
func serve(t *testing.T, command *exec.Cmd, ready func() bool) {
	t.Helper()
	var log strings.Builder
	command.Stdout, command.Stderr = &log, &log
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan struct{})
	go func() {
		_ = command.Wait() // it is killed when the test ends
		close(ended)
	}()
	t.Cleanup(func() { <-ended })
	for patience := time.After(time.Minute); !ready(); {
		select {
		case <-ended:
			t.Fatalf("%s ended:\n%s", command.Path, log.String())
		case <-patience:
			t.Fatalf("%s is not ready after a minute", command.Path)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// A server is where the command is sent.
type server struct {
	url string
	// certificate is the file that holds what the command must trust, if the server speaks TLS.
	certificate string
}

// startLlama serves the tiny model in four slots that share 4,096 tokens. It embeds up to 512 tokens.
// Without --kv-unified, the server's mean for a text depends on the texts in its other slots.
func startLlama(t *testing.T) server {
	t.Helper()
	program, address := need(t, "llama-server"), freeAddress(t)
	host, port, _ := net.SplitHostPort(address)
	serve(t, child(t, program,
		"--model", writeFile(t, t.TempDir(), "tiny.gguf", TinyModel()), "--alias", "tiny",
		"--host", host, "--port", port, "--api-key", serverKey, "--offline", "--no-ui",
		"--ctx-size", "4096", "--parallel", "4", "--threads", "1", "--cache-ram", "0", "--predict", "256",
		"--embeddings", "--pooling", "mean", "--kv-unified",
	), func() bool {
		response, err := http.Get("http://" + address + "/health")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	return server{url: "http://" + address}
}

// nginxConfig ends each connection after 50 requests, so that a job meets several GOAWAYs.
const nginxConfig = `
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
	client_body_temp_path body;
	proxy_temp_path proxy;
	fastcgi_temp_path fastcgi;
	uwsgi_temp_path uwsgi;
	scgi_temp_path scgi;
	log_format brief '$server_protocol $request_method $status';
	access_log access.log brief;
	limit_req_zone $server_port zone=limiter:1m rate=10r/s;
	limit_req_status 429;
	server {
		listen %s ssl http2;
		ssl_certificate certificate.pem;
		ssl_certificate_key key.pem;
		keepalive_requests 50;
		client_max_body_size 4k;
		location / {
			limit_req zone=limiter burst=5 nodelay;
			proxy_pass %s;
		}
	}
}
`

// startNginx puts a limiter, TLS and HTTP/2 before a server. It also returns the path of its access log.
func startNginx(t *testing.T, upstream server) (proxy server, accessLog string) {
	t.Helper()
	program, address, dir := need(t, "nginx"), freeAddress(t), t.TempDir()
	config := writeFile(t, dir, "nginx.conf", fmt.Appendf(nil, nginxConfig, address, upstream.url))
	certificate := writeCertificate(t, dir)
	serve(t, child(t, program, "-p", dir, "-c", config, "-e", "stderr"), func() bool {
		connection, err := net.Dial("tcp", address)
		return err == nil && connection.Close() == nil
	})
	return server{"https://" + address, certificate}, filepath.Join(dir, "access.log")
}

// writeCertificate borrows httptest's certificate for 127.0.0.1, and its key.
func writeCertificate(t *testing.T, dir string) string {
	t.Helper()
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	writeFile(t, dir, "key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	return writeFile(t, dir, "certificate.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}))
}
