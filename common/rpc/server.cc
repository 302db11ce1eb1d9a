#include "common/rpc/server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/impl/proto_utils.h>
#include <grpcpp/security/auth_metadata_processor.h>
#include <grpcpp/support/method_handler.h>
#include <grpcpp/support/server_interceptor.h>
#include <grpcpp/support/sync_stream.h>

#include <map>
#include <set>

#include "common/rpc/endpoint.h"
#include "common/rpc/gate.h"
#include "common/rpc/listeners.h"
#include "common/rpc/request_parser.h"
#include "common/rpc/status.h"

namespace likeness {
namespace {

using Metadata = std::multimap<grpc::string_ref, grpc::string_ref>;
using Paths = std::set<std::string, std::less<>>;
using Stream = grpc::ServerReaderWriter<Message, grpc::ByteBuffer>;
using Wait = Visit::Wait;

constexpr char kRequestIdHeader[] = "x-request-id";

std::string_view Header(const Metadata& metadata, std::string_view key,
                        std::string_view otherwise = "") {
  const auto [first, end] = metadata.equal_range({key.data(), key.size()});
  return first == end ? otherwise : std::string_view(first->second.data(), first->second.size());
}

Arrival ArrivalOf(const Metadata& metadata) {
  return {.authorization = Header(metadata, kTokenHeader),
          .project = Header(metadata, kProjectHeader, "default"),
          .request_id = Header(metadata, kRequestIdHeader),
          .forwarded_for = Header(metadata, "x-forwarded-for")};
}

Arrival ArrivalOf(grpc::ServerContextBase& context) {
  Arrival arrival = ArrivalOf(context.client_metadata());
  arrival.peer = context.peer();
  arrival.on_socket = arrival.peer.starts_with("unix:");
  grpc_call_ref(context.c_call());
  // As TryCancel, whose CANCELLED would tell a client neither to retry nor to get a new token.
  arrival.cut = [call = std::shared_ptr<grpc_call>(context.c_call(), grpc_call_unref)](
                    const absl::Status& reason) {
    grpc_call_cancel_with_status(call.get(), static_cast<grpc_status_code>(reason.code()),
                                 std::string(reason.message()).c_str(), nullptr);
  };
  return arrival;
}

class GrpcCall : public Call {
 public:
  GrpcCall(const MethodDescriptor& method, Visit& visit, grpc::ServerContext& context,
           Stream& stream)
      : method_(method), visit_(visit), context_(context), stream_(stream) {}

  const std::string& project() const override { return visit_.project(); }
  const v1::Token& caller() const override { return visit_.caller(); }
  bool abandoned() const override { return context_.IsCancelled() || !visit_.Check().ok(); }
  std::chrono::nanoseconds time_left() const override {
    return context_.deadline() - std::chrono::system_clock::now();
  }
  void Concern(std::string_view project, std::string_view target) override {
    visit_.Concern(project, target);
  }

  absl::StatusOr<bool> Read(Message& request) override {
    // Parsed here, since the stream would take a malformed message for its end.
    grpc::ByteBuffer bytes;
    visit_.Await(method_.client_streaming() ? Wait::kClient : Wait::kOnlyRequest);
    const bool present = stream_.Read(&bytes);
    visit_.Await(Wait::kNothing);
    RETURN_IF_ERROR(visit_.Check());
    if (!present) return abandoned() ? absl::StatusOr<bool>(Gone()) : false;
    RETURN_IF_ERROR(visit_.Weigh(bytes.Length()));
    RETURN_IF_ERROR(ParseRequest(bytes, request));
    if (!std::exchange(has_read_, true)) visit_.Receive(request);
    return true;
  }

  absl::Status Write(const Message& response) override {
    RETURN_IF_ERROR(visit_.Check());
    Introduce();
    visit_.Await(Wait::kClient);
    const bool written = stream_.Write(response);
    visit_.Await(Wait::kNothing);
    return written ? absl::OkStatus() : Gone();
  }

  absl::Status Reply(const Message& response) override {
    RETURN_IF_ERROR(visit_.Answer(response));
    Introduce();
    stream_.WriteLast(response, {});
    return absl::OkStatus();
  }

 private:
  static absl::Status Gone() { return absl::CancelledError("The client has left."); }

  // Only with a response, since a client's gRPC does not retry an error that follows headers.
  void Introduce() {
    if (std::exchange(has_written_, true)) return;
    context_.AddInitialMetadata(kRequestIdHeader, visit_.request_id());
  }

  const MethodDescriptor& method_;
  Visit& visit_;
  grpc::ServerContext& context_;
  Stream& stream_;
  bool has_read_ = false;
  bool has_written_ = false;
};

// On the wire a single message is a stream of one, so one kind of handler serves every method.
class GatedMethod : public grpc::internal::MethodHandler {
 public:
  GatedMethod(Gate& gate, const MethodDescriptor& method, RpcServer::Handler handler)
      : gate_(gate), method_(method), policy_(PolicyOf(method)), handler_(std::move(handler)) {}

  // The visit lasts until the status is sent: a client that reads nothing holds this thread too.
  void RunHandler(const HandlerParameter& parameter) override {
    Visit visit(gate_, policy_, ArrivalOf(*parameter.server_context));
    const auto serve = [&](grpc::ServerContext* context, Stream* stream) {
      context->AddTrailingMetadata(kRequestIdHeader, visit.request_id());
      return ToGrpc(visit.End(CatchExceptions([&] {
        RETURN_IF_ERROR(visit.Check());
        GrpcCall call(method_, visit, *context, *stream);
        return handler_(call);
      })));
    };
    grpc::internal::TemplatedBidiStreamingHandler<Stream, false>(serve).RunHandler(parameter);
  }

 private:
  Gate& gate_;
  const MethodDescriptor& method_;
  const MethodPolicy policy_;
  const RpcServer::Handler handler_;
};

class DescribedService : public grpc::Service {
 public:
  void Add(const std::string& path, std::unique_ptr<GatedMethod> method) {
    AddMethod(new grpc::internal::RpcServiceMethod(
        path.c_str(), grpc::internal::RpcMethod::BIDI_STREAMING, method.release()));
  }
};

// Reflection, health, and the answer to an unknown path, which gRPC serves itself.
const MethodPolicy& BuiltInPolicy() {
  static const auto* const policy = new MethodPolicy{"other"};
  return *policy;
}

// Refuses a built-in call over TCP without a token, before gRPC reads its request.
class BuiltInTokenCheck : public grpc::AuthMetadataProcessor {
 public:
  BuiltInTokenCheck(Gate& gate, const Paths& gated) : gate_(gate), gated_(gated) {}
  bool IsBlocking() const override { return false; }

  grpc::Status Process(const InputMetadata& metadata, grpc::AuthContext*, OutputMetadata*,
                       OutputMetadata*) override {
    if (gated_.contains(Header(metadata, ":path"))) return grpc::Status::OK;
    const Arrival arrival = ArrivalOf(metadata);
    if (gate_.HasValidToken(arrival)) return grpc::Status::OK;
    Visit visit(gate_, BuiltInPolicy(), arrival);
    return ToGrpc(visit.End(visit.Check()));
  }

 private:
  Gate& gate_;
  const Paths& gated_;
};

// Puts a built-in call under the gate's limits, since an open stream of reflection holds a thread.
class BuiltInVisit : public grpc::experimental::Interceptor {
 public:
  BuiltInVisit(Gate& gate, grpc::ServerContextBase& context) : gate_(gate), context_(context) {}
  ~BuiltInVisit() override {
    if (visit_) visit_->End({code_, ""}).IgnoreError();
  }

  void Intercept(grpc::experimental::InterceptorBatchMethods* batch) override {
    using Point = grpc::experimental::InterceptionHookPoints;
    if (batch->QueryInterceptionHookPoint(Point::POST_RECV_INITIAL_METADATA)) {
      const Arrival arrival = ArrivalOf(context_);
      const absl::Status refusal = visit_.emplace(gate_, BuiltInPolicy(), arrival).Check();
      if (!refusal.ok()) arrival.cut(refusal);
    }
    if (batch->QueryInterceptionHookPoint(Point::PRE_SEND_STATUS)) {
      code_ = static_cast<absl::StatusCode>(batch->GetSendStatus().error_code());
    }
    if (visit_) visit_->Await(Wait::kClient);
    batch->Proceed();
  }

 private:
  Gate& gate_;
  grpc::ServerContextBase& context_;
  std::optional<Visit> visit_;
  absl::StatusCode code_ = absl::StatusCode::kCancelled;
};

class BuiltInVisits : public grpc::experimental::ServerInterceptorFactoryInterface {
 public:
  BuiltInVisits(Gate& gate, const Paths& gated) : gate_(gate), gated_(gated) {}

  grpc::experimental::Interceptor* CreateServerInterceptor(
      grpc::experimental::ServerRpcInfo* call) override {
    if (gated_.contains(std::string_view(call->method()))) return nullptr;
    return new BuiltInVisit(gate_, *call->server_context());
  }

 private:
  Gate& gate_;
  const Paths& gated_;
};

}  // namespace

absl::Status Call::ReadOnly(Message& request) {
  ASSIGN_OR_RETURN(const bool present, Read(request));
  return present ? absl::OkStatus() : BadInput("The call carries no request.");
}

struct RpcServer::State {
  Gate& gate;
  Paths paths;
  std::map<const google::protobuf::ServiceDescriptor*, DescribedService> services;
  std::unique_ptr<grpc::Server> server;
};

RpcServer::RpcServer(Gate& gate) : state_(std::make_unique<State>(gate)) {}
RpcServer::~RpcServer() { Shutdown(); }

void RpcServer::Add(const MethodDescriptor& method, Handler handler) {
  state_->services[method.service()].Add(
      *state_->paths.insert(PathOf(method)).first,
      std::make_unique<GatedMethod>(state_->gate, method, std::move(handler)));
}

absl::StatusOr<int> RpcServer::Start(const Listeners& listeners) {
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  BoundConnections(builder, state_->gate.limits().most_calls);
  builder.AddListeningPort("unix:" + listeners.socket_path, grpc::InsecureServerCredentials());
  int port = 0;
  if (!listeners.tcp_address.empty()) {
    ASSIGN_OR_RETURN(const auto credentials, TcpCredentials(listeners));
    credentials->SetAuthMetadataProcessor(
        std::make_shared<BuiltInTokenCheck>(state_->gate, state_->paths));
    builder.AddListeningPort(listeners.tcp_address, credentials, &port);
  }
  std::vector<std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface>> visits;
  visits.push_back(std::make_unique<BuiltInVisits>(state_->gate, state_->paths));
  builder.experimental().SetInterceptorCreators(std::move(visits));
  for (auto& [descriptor, service] : state_->services) builder.RegisterService(&service);
  state_->server = builder.BuildAndStart();
  if (state_->server != nullptr) {
    for (const auto& [descriptor, service] : state_->services) {
      state_->server->GetHealthCheckService()->SetServingStatus(
          std::string(descriptor->full_name()), true);
    }
    return port;
  }
  return absl::UnavailableError(
      absl::StrCat("Cannot listen on ",
                   listeners.tcp_address.empty() ? listeners.socket_path : listeners.tcp_address,
                   ". See the lines above: the address may be in use."));
}

void RpcServer::Shutdown() {
  if (state_->server == nullptr) return;
  state_->gate.Close();
  // Closes the connections first: a call that arrived during Shutdown would be told CANCELLED.
  grpc_server_cancel_all_calls(state_->server->c_server());
  state_->server->Shutdown(std::chrono::system_clock::now() + std::chrono::milliseconds(100));
  state_->server.reset();
}

std::chrono::steady_clock::duration RpcServer::TimeSinceLastCall() const {
  return state_->gate.TimeSinceLastCall();
}

}  // namespace likeness
