package shim

import (
	"context"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// echoThrough returns a connection, by way of a proxy, to a plugin that answers each call with its request.
func echoThrough(t *testing.T, hooks Hooks) *grpc.ClientConn {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	plugin := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, call grpc.ServerStream) error {
		if method, _ := grpc.MethodFromServerStream(call); method == "/plugin/Absent" {
			return status.Error(codes.Unimplemented, "no such call")
		}
		return carry(call.RecvMsg, call.SendMsg)
	}))
	go func() { _ = plugin.Serve(listener) }()
	t.Cleanup(plugin.Stop)

	started, err := StartProxy(listener.Addr().String(), hooks, nil)
	require.NoError(t, err)
	t.Cleanup(started.Close)

	connection, err := Dial(started.Address())
	require.NoError(t, err)
	t.Cleanup(func() { _ = connection.Close() })
	return connection
}

func TestWhatALaterProtocolAddsIsPassedOn(t *testing.T) {
	type message = wrapperspb.StringValue
	connection := echoThrough(t, Hooks{"/plugin/Hooked": Unary(
		func(_ context.Context, request *message, ask func() (*message, error)) (*message, error) {
			request.Value += ", edited"
			return ask()
		})})

	later := protowire.AppendString(protowire.AppendTag(nil, 99, protowire.BytesType), "a later field")
	for method, want := range map[string]string{"/plugin/Hooked": "sent, edited", "/plugin/Later": "sent"} {
		request, response := wrapperspb.String("sent"), &message{}
		request.ProtoReflect().SetUnknown(later)
		require.NoError(t, connection.Invoke(t.Context(), method, request, response))
		require.Equal(t, want, response.GetValue())
		require.Equal(t, later, []byte(response.ProtoReflect().GetUnknown()), method)
	}

	for _, method := range []string{"/plugin/Absent", "/plugin/Hooked2", "/plugin/HookedV2"} {
		err := connection.Invoke(t.Context(), method, &message{}, &message{})
		require.Equal(t, codes.Unimplemented, status.Code(err), "the engine goes by that code: %s", method)
	}
}
