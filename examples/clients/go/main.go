// Tests a model's features against people's RDMs, through stubs that generate.sh makes.
//
//	LIKENESS_SERVER=127.0.0.1:7420 LIKENESS_TOKEN=... go run . people.csv features.csv
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/local"
	"google.golang.org/grpc/metadata"

	longrunning "example.org/likeness/api/google/longrunning"
	pb "example.org/likeness/api/likeness/v1"
)

const chunkBytes = 4 << 20

type session struct {
	context    context.Context
	store      pb.StoreServiceClient
	operations longrunning.OperationsClient
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// wait takes what a job's RPC returns, and gives the job's Result.
func (s session) wait(operation *longrunning.Operation, err error) *pb.Result {
	for !must(operation, err).Done {
		request := &longrunning.WaitOperationRequest{Name: operation.Name}
		operation, err = s.operations.WaitOperation(s.context, request)
	}
	if failure := operation.GetError(); failure != nil {
		log.Fatal(failure.Message)
	}
	result := must(operation.GetResponse().UnmarshalNew()).(*pb.Result)
	for _, note := range result.Notes {
		log.Print(note)
	}
	return result
}

func (s session) importFile(content pb.Content, path string) *pb.Result {
	stream := must(s.store.UploadChunks(s.context))
	file := must(os.Open(path))
	defer file.Close()
	for {
		chunk := must(io.ReadAll(io.LimitReader(file, chunkBytes)))
		// If a send fails, CloseAndRecv tells why.
		if len(chunk) == 0 || stream.Send(&pb.UploadChunksRequest{Content: chunk}) != nil {
			break
		}
	}
	files := []*pb.File{{Path: filepath.Base(path), Chunks: must(stream.CloseAndRecv()).Chunks}}
	return s.wait(s.store.Import(s.context, &pb.ImportRequest{Content: content, Files: files}))
}

// input refers to a result's main output, which stays on the server.
func input(result *pb.Result, label string) *pb.Input {
	return &pb.Input{Source: &pb.Input_Digest{Digest: result.Outputs[0].Digest}, Label: label}
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("Give the files of people's RDMs and of a model's features.")
	}
	// For a server on another machine, use credentials.NewTLS.
	connection := must(grpc.Dial(os.Getenv("LIKENESS_SERVER"),
		grpc.WithTransportCredentials(local.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(256<<20))))
	defer connection.Close()
	token := "Bearer " + os.Getenv("LIKENESS_TOKEN")
	s := session{
		context:    metadata.AppendToOutgoingContext(context.Background(), "authorization", token),
		store:      pb.NewStoreServiceClient(connection),
		operations: longrunning.NewOperationsClient(connection),
	}
	statistics := pb.NewStatisticsServiceClient(connection)

	people := s.importFile(pb.Content_CONTENT_RDMS, os.Args[1])
	features := s.importFile(pb.Content_CONTENT_FEATURES, os.Args[2])
	rdm := s.wait(statistics.ComputeRdm(s.context, &pb.ComputeRdmRequest{
		Features: input(features, "features"),
		Distance: pb.Distance_DISTANCE_CORRELATION,
	}))
	result := s.wait(statistics.Evaluate(s.context, &pb.EvaluateRequest{
		Data:   input(people, "people"),
		Models: []*pb.Input{input(rdm, "model")},
	}))

	log.Print(result.Finding)
	for _, column := range result.Outputs[0].Data.GetTable().Columns {
		if len(column.Numbers) > 0 {
			fmt.Println(column.Name, column.Numbers[0])
		}
	}
}
