package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"

	"cloud.google.com/go/storage"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/pulumi/pulumi/pkg/v3/authhelpers"
	"gocloud.dev/blob"
	"gocloud.dev/blob/azureblob"
	"gocloud.dev/blob/gcsblob"
	"gocloud.dev/blob/s3blob"
	"gocloud.dev/gcp"

	"github.com/belay/belay/internal/base/https"
)

// The clients here take the URLs and credentials that Pulumi's do, but follow no redirect from https to http.

// Normalize returns a backend's URL as belay and the engine are to open it.
//
// In an S3 URL, disableSSL and disable_https choose the scheme of an endpoint that has none, and are then left out. The SDK
// would take them to mean http for any endpoint: one that says https, one from the environment, and Amazon's own.
func Normalize(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "s3" {
		return address
	}

	query := u.Query()
	scheme := "https://"
	for _, name := range []string{"disable_https", "disableSSL"} {
		disabled, err := strconv.ParseBool(query.Get(name))
		if err != nil {
			continue // It is not there, or is for the driver to refuse.
		}
		query.Del(name)
		if disabled {
			scheme = "http://"
		}
	}
	if endpoint := query.Get("endpoint"); endpoint != "" && !strings.Contains(endpoint, "://") {
		query.Set("endpoint", scheme+endpoint)
	}

	if query.Encode() == u.Query().Encode() {
		return address
	}
	u.RawQuery = query.Encode()
	return u.String()
}

// openS3 opens the bucket twice, since the opener that reads the URL takes no HTTP client.
func openS3(ctx context.Context, u *url.URL) (*blob.Bucket, error) {
	opener := &s3blob.URLOpener{}
	stock, err := opener.OpenBucketURL(ctx, u)
	if err != nil {
		return nil, err
	}
	defer func() { _ = stock.Close() }() // It has made no request.

	var client *s3.Client
	if !stock.As(&client) {
		return nil, errors.New("the S3 driver does not give its client")
	}
	options := client.Options()
	httpClient, ok := options.HTTPClient.(*awshttp.BuildableClient)
	if !ok {
		return nil, fmt.Errorf("the S3 driver has an HTTP client of the unknown type %T", options.HTTPClient)
	}
	options.HTTPClient = httpClient.WithTransportOptions(https.RefuseDowngrade)
	options.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
	options.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	options.APIOptions = append(options.APIOptions, checkByMD5)
	return s3blob.OpenBucket(ctx, s3.New(options), u.Host, &opener.Options)
}

type s3Opener struct{}

func (s3Opener) OpenBucketURL(ctx context.Context, u *url.URL) (*blob.Bucket, error) {
	return openS3(ctx, u)
}

// ShareS3 has all of the process open S3 buckets as belay does. It is for that of the embedded engine, which takes no opener.
func ShareS3() {
	stock := *blob.DefaultURLMux()
	var own blob.URLMux
	for _, scheme := range stock.BucketSchemes() {
		if scheme != s3blob.Scheme {
			own.RegisterBucket(scheme, &stock)
		}
	}
	own.RegisterBucket(s3blob.Scheme, s3Opener{})
	*blob.DefaultURLMux() = own
}

// checkByMD5 has each upload carry Content-MD5, which every store takes, and a bucket with Object Lock needs. The SDK's uploader
// would send a checksum after the body whatever its settings say, and several stores refuse that.
func checkByMD5(stack *middleware.Stack) error {
	if stack.ID() == "PutObject" || stack.ID() == "UploadPart" {
		if err := smithyhttp.AddContentChecksumMiddleware(stack); err != nil {
			return err
		}
	}

	dropAlgorithm := func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (
		middleware.InitializeOutput, middleware.Metadata, error,
	) {
		switch input := in.Parameters.(type) {
		case *s3.PutObjectInput:
			input.ChecksumAlgorithm = ""
		case *s3.CreateMultipartUploadInput:
			input.ChecksumAlgorithm = ""
		case *s3.UploadPartInput:
			input.ChecksumAlgorithm = ""
		}
		return next.HandleInitialize(ctx, in)
	}
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("DropChecksumAlgorithm", dropAlgorithm), middleware.Before)
}

func openGCS(ctx context.Context, u *url.URL) (*blob.Bucket, error) {
	credentials, err := authhelpers.ResolveGoogleCredentials(ctx, storage.ScopeReadWrite)
	if err != nil {
		return nil, fmt.Errorf("missing google credentials: %w", err)
	}
	client, err := gcp.NewHTTPClient(https.NewTransport(), credentials.TokenSource)
	if err != nil {
		return nil, err
	}
	return (&gcsblob.URLOpener{Client: client}).OpenBucketURL(ctx, u)
}

func openAzure(ctx context.Context, u *url.URL) (*blob.Bucket, error) {
	opener := &azureblob.URLOpener{MakeClient: newAzureClient, ServiceURLOptions: *azureblob.NewDefaultServiceURLOptions()}
	return opener.OpenBucketURL(ctx, u)
}

// newAzureClient chooses credentials as azureblob.NewDefaultClient does, which takes no HTTP client.
func newAzureClient(service azureblob.ServiceURL, name azureblob.ContainerName) (*container.Client, error) {
	address, err := url.JoinPath(string(service), string(name))
	if err != nil {
		return nil, err
	}
	options := &container.ClientOptions{}
	options.Transport = &http.Client{Transport: https.NewTransport()}

	account := os.Getenv("AZURE_STORAGE_ACCOUNT")
	key := os.Getenv("AZURE_STORAGE_KEY")
	connection := cmp.Or(os.Getenv("AZURE_STORAGE_CONNECTION_STRING"), os.Getenv("AZURE_STORAGEBLOB_CONNECTIONSTRING"))
	switch {
	case account != "" && key != "":
		credential, err := container.NewSharedKeyCredential(account, key)
		if err != nil {
			return nil, fmt.Errorf("AZURE_STORAGE_KEY: %w", err)
		}
		return container.NewClientWithSharedKeyCredential(address, credential, options)
	case os.Getenv("AZURE_STORAGE_SAS_TOKEN") != "":
		return container.NewClientWithNoCredential(address, options) // The token is in the address.
	case connection != "":
		return container.NewClientFromConnectionString(connection, string(name), options)
	default:
		credential, err := azidentity.NewDefaultAzureCredential(nil)
		if err != nil {
			return nil, fmt.Errorf("missing Azure credentials: %w", err)
		}
		return container.NewClient(address, credential, options)
	}
}
