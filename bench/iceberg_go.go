// Times iceberg-go on the work of bench_dv.c, and prints the same lines.
//
//	iceberg_go ROUNDS
//
// It counts elapsed time, so the collector's work on other cores is free.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table/dv"
)

var rounds int

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func race(row string, steps, reads int, work func()) {
	work()
	for range rounds {
		start := time.Now()
		work()
		fmt.Printf("%s\ticeberg-go\t%g\t%d\n", row, time.Since(start).Seconds()/float64(steps), reads)
	}
}

func newWriter() *dv.DVWriter {
	return dv.NewDVWriter(io.LocalFS{}, func(int32) *iceberg.PartitionSpec { return iceberg.UnpartitionedSpec })
}

type countingFS struct {
	io.LocalFS
	reads int
}

type countingFile struct {
	io.File
	fs *countingFS
}

func (fs *countingFS) Open(name string) (io.File, error) {
	file, err := fs.LocalFS.Open(name)
	return countingFile{file, fs}, err
}

func (f countingFile) ReadAt(into []byte, offset int64) (int, error) {
	f.fs.reads++
	return f.File.ReadAt(into, offset)
}

func raceReading(row string, vectors, batches int, positions int64) {
	folder, err := os.MkdirTemp("", "floeberg-bench-")
	check(err)
	defer os.RemoveAll(folder)
	writer := newWriter()
	for v := range vectors {
		path := fmt.Sprintf("data-%03d.parquet", v)
		for i := range positions {
			check(writer.AddPosition(path, int64(v)+4*i, 0, nil))
		}
	}
	entries, err := writer.Flush(context.Background(), filepath.Join(folder, "vectors.puffin"))
	check(err)
	read := func(fs io.IO) {
		bitmaps, err := dv.ReadDVs(fs, entries)
		check(err)
		if len(bitmaps) != vectors || !bitmaps[vectors-1].Contains(uint64(vectors-1)) {
			log.Fatal("a bitmap is wrong")
		}
	}
	counted := &countingFS{}
	read(counted)
	race(row, batches, counted.reads, func() {
		for range batches {
			read(io.LocalFS{})
		}
	})
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: iceberg_go ROUNDS")
	}
	var err error
	rounds, err = strconv.Atoi(os.Args[1])
	check(err)
	const adds = 1000000
	race("Add one position, ascending", adds, 0, func() {
		writer := newWriter()
		for i := range int64(adds) {
			check(writer.AddPosition("s3://bucket/data/file.parquet", i, 0, nil))
		}
	})
	raceReading("Read 2 vectors", 2, 2000, 1)
	raceReading("Read 16 vectors", 16, 1000, 1)
	raceReading("Read 64 vectors", 64, 300, 1)
	raceReading("Read a vector of a million positions", 1, 50, 1000000)
}
