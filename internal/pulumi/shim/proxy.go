package shim

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
)

// Hooks holds the calls that belay has a say in, by their full method names. All others are passed on as they are.
type Hooks map[string]Hook

// hasEarlierVersion reports whether a call, such as CheckConfig2, would lead past a hook. To the engine the plugin is then one
// that lacks it, and it makes the earlier call.
func (h Hooks) hasEarlierVersion(method string) bool {
	unnumbered := strings.TrimRight(method, "0123456789")
	return unnumbered != method && h[strings.TrimSuffix(unnumbered, "V")] != nil
}

type environKey struct{}

// Environ returns the environment of the plugin that a hook's call is for.
func Environ(ctx context.Context) []string {
	environ, _ := ctx.Value(environKey{}).([]string)
	return environ
}

// Hook answers one call.
type Hook func(ctx context.Context, method string, engine grpc.ServerStream, plugin *grpc.ClientConn) error

// Unary makes a Hook of a function that may edit a request, ask the plugin, and edit its answer. The fields that a
// later protocol has added stay in both.
func Unary[Request, Response any](
	handle func(ctx context.Context, request *Request, ask func() (*Response, error)) (*Response, error),
) Hook {
	return func(ctx context.Context, method string, engine grpc.ServerStream, plugin *grpc.ClientConn) error {
		request := new(Request)
		if err := engine.RecvMsg(request); err != nil {
			return err
		}

		response, err := handle(ctx, request, func() (*Response, error) {
			answer := new(Response)
			return answer, plugin.Invoke(ctx, method, request, answer)
		})
		if err != nil {
			return err
		}
		return engine.SendMsg(response)
	}
}

// Answer makes a Hook of a function that answers in the plugin's place.
func Answer[Request, Response any](answer func(context.Context, *Request) (*Response, error)) Hook {
	return Unary(func(ctx context.Context, request *Request, _ func() (*Response, error)) (*Response, error) {
		return answer(ctx, request)
	})
}

// Dial connects to a gRPC server of the engine's, or of a plugin's.
func Dial(address string) (*grpc.ClientConn, error) {
	return grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(),
		rpcutil.GrpcChannelOptions())
}

// Proxy stands on loopback in front of a gRPC server.
type Proxy struct {
	port   int
	server *grpc.Server
	plugin *grpc.ClientConn
}

// StartProxy passes calls on to an address, until Close. environ is for Environ.
func StartProxy(address string, hooks Hooks, environ []string) (*Proxy, error) {
	plugin, err := Dial(address)
	if err != nil {
		return nil, err
	}

	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, errors.Join(err, plugin.Close())
	}

	dispatch := func(_ any, engine grpc.ServerStream) error {
		headers, _ := metadata.FromIncomingContext(engine.Context())
		ctx := metadata.NewOutgoingContext(engine.Context(), headers)

		method, _ := grpc.MethodFromServerStream(engine)
		if hook := hooks[method]; hook != nil {
			return hook(context.WithValue(ctx, environKey{}, environ), method, engine, plugin)
		}
		if hooks.hasEarlierVersion(method) {
			return status.Errorf(codes.Unimplemented, "belay does not know the call %s", method)
		}
		return passOn(ctx, method, engine, plugin)
	}

	server := grpc.NewServer(grpc.UnknownServiceHandler(dispatch), grpc.MaxRecvMsgSize(math.MaxInt32), grpc.WaitForHandlers(true))
	go func() { _ = server.Serve(listener) }() // It ends with close.
	return &Proxy{port: listener.Addr().(*net.TCPAddr).Port, server: server, plugin: plugin}, nil
}

// Address is where it listens.
func (p *Proxy) Address() string { return fmt.Sprint("127.0.0.1:", p.port) }

// Close returns once no hook runs.
func (p *Proxy) Close() {
	p.server.Stop()
	_ = p.plugin.Close() // The plugin has ended.
}

// passOn carries a call of any shape. To an empty message every field is unknown, and so is kept as it is.
func passOn(ctx context.Context, method string, engine grpc.ServerStream, plugin *grpc.ClientConn) error {
	call, err := plugin.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	if err != nil {
		return err
	}

	go func() {
		// A failure on this side shows on the other.
		if carry(engine.RecvMsg, call.SendMsg) == nil {
			_ = call.CloseSend()
		}
	}()

	err = carry(call.RecvMsg, engine.SendMsg)
	engine.SetTrailer(call.Trailer())
	return err
}

func carry(receive, send func(any) error) error {
	for {
		message := &emptypb.Empty{}
		if err := receive(message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}

		if err := send(message); err != nil {
			return err
		}
	}
}
