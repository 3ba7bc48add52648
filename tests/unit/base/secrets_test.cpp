#include "base/secrets.h"

#include <gtest/gtest.h>

namespace gpuprep {
namespace {

TEST(Secrets, CredentialsLeaveEveryUrl) {
  const std::pair<const char*, const char*> cases[] = {
      {"https://me:SECRET@host/simple", "https://****@host/simple"},
      {"git+https://SECRET@host/repo.git@v1#egg=a", "git+https://****@host/repo.git@v1#egg=a"},
      {"https://me@firm.example:SEC@RET@host:8443/", "https://****@host:8443/"},
      {"https://me:SEC/R?E#T@host/simple", "https://****@host/simple"},
      {"https://me@firm.example:SEC/RET@host/simple", "https://****@host/simple"},
      {"https://me:SEC'RET@[::1]:80/", "https://****@[::1]:80/"},
      {"https://host/a.whl?sig=SECRET&SECRET==#sha256=00", "https://host/a.whl?sig=****&****#sha256=00"},
      {"https://host/t/SECRET/channel", "https://host/t/****/channel"},
      {"cannot read `http://host?key=SECRET`: 403", "cannot read `http://host?key=****`: 403"},
      {"see (http://host/?key=SECRET).", "see (http://host/?key=****)."},
      {"http://a:SECRET@one,http://b:SECRET@two\nftp://SECRET@3", "http://****@one,http://****@two\nftp://****@3"},
  };
  for (const auto& [text, expected] : cases) {
    EXPECT_EQ(without_credentials(text), expected);
    EXPECT_EQ(without_credentials(expected), expected);
  }
}

TEST(Secrets, OtherTextStaysAsItIs) {
  for (const char* text : {"", "://", "me@host: what?", "https://host/whl/cu126 and me@host", "file:///a@b/c",
                           "git+https://host:8443/repo@main", "http://[::1]/a@b", "is it https://host/?"}) {
    EXPECT_EQ(without_credentials(text), text);
  }
}

TEST(Secrets, ACommandKeepsOnlyTheWordsThatNameItsProgram) {
  const std::pair<const char*, const char*> cases[] = {
      {"", ""},
      {"./app", "./app"},
      {"./app SECRET -p SECRET", "./app ..."},
      {"python train.py", "python train.py"},
      {"python train.py SECRET.py", "python train.py ..."},
      {"KEY=SECRET runs/python3.12 -u train.py", "KEY=... runs/python3.12 -u train.py"},
      {"env KEY=SECRET.py python train.py --token=SECRET", "env ... python train.py ..."},
      {"python -m torch.distributed.run --rdzv-id SECRET a.py", "python -m torch.distributed.run ... a.py"},
      {"python /venv/bin/vllm serve --api-key SECRET", "python /venv/bin/vllm ..."},
      {"python -c SECRET.py", "python -c ..."},
      {"app -m SECRET -u SECRET", "app ..."},
      {"uv run https://SECRET@host/train.py", "uv run ..."},
      {"runs/lr=0.1/train.sh SECRET", "runs/lr=0.1/train.sh ..."},
  };
  for (const auto& [command, expected] : cases) EXPECT_EQ(join(without_arguments(words(command)), " "), expected);
}

}  // namespace
}  // namespace gpuprep
