package backend

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/lib/pq"
	"github.com/pulumi/pulumi/pkg/v3/backend/diy/postgres"

	"github.com/belay/belay/internal/store/bucket"
)

func openPostgres(ctx context.Context, u url.URL) (Connection, error) {
	var pg *postgres.Bucket
	// Runs that start together race to create the table, and the losers get an error.
	err := retry(ctx, never, func(ctx context.Context) (err error) {
		address := u // The driver edits it.
		pg, err = postgres.NewPostgresBucket(ctx, &address)
		return err
	})
	if err != nil {
		return nil, failure("open", err)
	}
	return &blobs{blob: prefixed(pg.Bucket(), u.Path), close: pg.Close, absent: codedNotFound}, nil
}

// postgresReader reads the engine's table with no right but SELECT, also on a replica. Pulumi's driver cannot: it
// starts by creating the table and its index.
type postgresReader struct {
	db *sql.DB
	// table is SQL as it stands in the backend's URL, which is how the engine takes it.
	table  string
	prefix string
}

func readPostgres(u url.URL) (Connection, error) {
	query := u.Query()
	table := cmp.Or(query.Get("table"), "pulumi_state")
	query.Del("table")
	u.RawQuery = query.Encode()

	db, err := sql.Open("postgres", u.String())
	if err != nil {
		return nil, failure("open", err)
	}
	return postgresReader{db: db, table: table, prefix: prefixOf(u.Path)}, nil
}

func (p postgresReader) Close() { _ = p.db.Close() }

func (p postgresReader) Read(ctx context.Context, key string) ([]byte, error) {
	var data []byte
	err := retry(ctx, noRow, func(ctx context.Context) error {
		return p.db.QueryRowContext(ctx, "SELECT decode(data->>'data', 'base64') FROM "+p.table+" WHERE key = $1", p.prefix+key).
			Scan(&data)
	})
	if noRow(err) {
		return nil, bucket.ErrNotFound
	}
	return data, failure("read from", err)
}

func (p postgresReader) ReadHead(ctx context.Context, key string, n int64) ([]byte, error) {
	data, err := p.Read(ctx, key)
	return data[:min(int64(len(data)), n)], err
}

func (p postgresReader) List(ctx context.Context, prefix string) (items []bucket.Item, err error) {
	err = retry(ctx, noRow, func(ctx context.Context) error {
		items = nil
		rows, err := p.db.QueryContext(ctx, "SELECT key, updated_at FROM "+p.table+" WHERE starts_with(key, $1)", p.prefix+prefix)
		if err != nil {
			return err
		}
		defer func() { _ = rows.Close() }()

		for rows.Next() {
			var item bucket.Item
			if err := rows.Scan(&item.Key, &item.Written); err != nil {
				return err
			}
			item.Key = strings.TrimPrefix(item.Key, p.prefix)
			items = append(items, item)
		}
		return rows.Err()
	})
	if noRow(err) {
		return nil, nil
	}
	slices.SortFunc(items, byKey)
	return items, failure("list", err)
}

// noRow counts a missing table too: it is made by the first run that writes.
func noRow(err error) bool {
	refusal, ok := errors.AsType[*pq.Error](err)
	noTable := ok && refusal.Code == "42P01"
	return errors.Is(err, sql.ErrNoRows) || noTable
}

var errReadOnly = errors.New("it was opened only to be read")

func (postgresReader) Write(context.Context, string, []byte) error {
	return failure("write to", errReadOnly)
}

func (postgresReader) Delete(context.Context, string) error {
	return failure("delete from", errReadOnly)
}

func (postgresReader) Sync(context.Context, string) error { return nil }
