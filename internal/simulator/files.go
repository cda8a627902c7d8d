package simulator

import (
	"bytes"
	"io"
	"mime"
	"mime/multipart"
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
	form, err := readForm(r)
	switch {
	case err != nil:
		return invalid("The form cannot be read: %v", err).to(r)
	case form.Purpose != uploadPurpose:
		return invalid("'purpose' must be '%s'.", uploadPurpose).to(r)
	case form.Name == "" || len(form.Content) == 0:
		return invalid("'file' must have a name and must not be empty.").to(r)
	}
	return s.withStore(r, func() (*response, error) {
		f, err := s.batches.addFile(form.Name, form.Purpose, form.Content)
		if err != nil {
			return nil, err
		}
		return jsonResponse(http.StatusOK, f.object()), nil
	})
}

func readForm(r *Request) (form file, err error) {
	_, parameters, err := mime.ParseMediaType(r.HTTP.Header.Get("Content-Type"))
	if err != nil {
		return form, err
	}
	parts := multipart.NewReader(bytes.NewReader(r.Body), parameters["boundary"])
	for {
		part, err := parts.NextPart()
		if err == io.EOF { // a wrapped EOF is a form that was cut short
			return form, nil
		} else if err != nil {
			return form, err
		}
		content, err := io.ReadAll(part)
		if err != nil {
			return form, err
		}
		switch part.FormName() {
		case "purpose":
			form.Purpose = string(content)
		case "file":
			form.Name, form.Content = part.FileName(), content
		}
	}
}

func noSuchFile(id string) *refusal {
	return refuse(http.StatusNotFound, "", "No such File object: %s", id)
}

func (s *Server) onFiles(r *Request) (*response, error) {
	switch f := s.batches.file(r.id); {
	case r.Call == ListFiles:
		return listPage(r, s.batches.files, func(f *file) string { return f.ID }, (*file).object), nil
	case f == nil:
		return noSuchFile(r.id).to(r), nil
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
