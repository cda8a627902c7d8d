package simulator

import (
	"bytes"
	"errors"
	"io"
	"net/http"
)

// This file is OpenAI's Files API, as far as batches need it.

const uploadPurpose, resultPurpose = "batch", "batch_output"

type fileObject struct {
	ID        string `json:"id"`
	Object    string `json:"object"`
	Bytes     int    `json:"bytes"`
	CreatedAt int64  `json:"created_at"`
	Filename  string `json:"filename"`
	Purpose   string `json:"purpose"`
	Status    string `json:"status"`
}

func (f *file) object() fileObject {
	return fileObject{f.ID, "file", len(f.Content), f.Created.Unix(), f.Name, f.Purpose, "processed"}
}

func (s *Server) upload(r *Request) *response {
	name, content, err := readUpload(r)
	if err != nil {
		return invalid("The upload cannot be read: %v", err).to(r)
	}
	return s.withStore(r, func() (*response, error) {
		f, err := s.batches.addFile(name, uploadPurpose, content)
		if err != nil {
			return nil, err
		}
		return jsonResponse(http.StatusOK, f.object()), nil
	})
}

func readUpload(r *Request) (name string, content []byte, err error) {
	form := &http.Request{Method: http.MethodPost, Header: r.HTTP.Header, Body: io.NopCloser(bytes.NewReader(r.Body))}
	if err := form.ParseMultipartForm(int64(len(r.Body))); err != nil {
		return "", nil, err
	}
	part, header, err := form.FormFile("file")
	switch {
	case err != nil:
		return "", nil, err
	case header.Size == 0:
		return "", nil, errors.New("the file is empty")
	case form.FormValue("purpose") != uploadPurpose:
		return "", nil, errors.New("'purpose' must be 'batch'")
	}
	content, err = io.ReadAll(part)
	return header.Filename, content, err
}

func (s *Server) onFiles(r *Request) (*response, error) {
	switch f := s.batches.file(r.id); {
	case r.Call == ListFiles:
		return listPage(r, s.batches.files, func(f *file) string { return f.ID }, (*file).object), nil
	case f == nil:
		return refuse(http.StatusNotFound, "", "No such File object: %s", r.id).to(r), nil
	case r.Call == FetchResults:
		return rawResponse(http.StatusOK, "application/octet-stream", f.Content), nil
	case r.Call == DeleteFile:
		type deletion struct {
			ID      string `json:"id"`
			Object  string `json:"object"`
			Deleted bool   `json:"deleted"`
		}
		return jsonResponse(http.StatusOK, deletion{f.ID, "file", true}), s.batches.removeFile(f)
	default:
		return jsonResponse(http.StatusOK, f.object()), nil
	}
}
