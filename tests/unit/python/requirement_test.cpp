#include "python/requirement.h"

#include <gmock/gmock.h>

namespace gpuprep {
namespace {

bool allowed(const std::string& specifiers, const std::string& version) {
  return Requirement::parse("a" + specifiers).value().allows(version);
}

TEST(WheelVersions, SortAsPep440Says) {
  const Strings order{"1.0.dev1", "1.0a1.dev2",     "1.0a1", "1.0-beta.2", "1.0rc1",
                      "1.0",      "1.0.post1.dev0", "1.0-1", "1.0.1",      "1!0.1"};
  for (size_t i = 1; i < order.size(); ++i)
    EXPECT_TRUE(std::is_lt(WheelVersion::parse(order[i - 1]).value().compare(WheelVersion::parse(order[i]).value())))
        << order[i];
  for (const char* text : {"", "one", "1.0x", "1.0+a b"}) EXPECT_FALSE(WheelVersion::parse(text)) << text;
}

TEST(Specifiers, MatchAsPep440Says) {
  for (const auto& [specifiers, inside, outside] : {std::array{"==2.7.1", "2.7.1+cu118", "2.7.1.post1"},
                                                    {"===2.7.1", "2.7.1", "2.7.1+cpu"},
                                                    {"==2.7.1+cu118", "2.7.1+CU118", "2.7.1"},
                                                    {"==2.7", "2.7.0", "2.7.1"},
                                                    {"==8.*", "8.9.7", "9"},
                                                    {"!=8.3.*,>=5", "8.4", "8.3.1"},
                                                    {"~=3.9.0", "3.9.5", "3.10"},
                                                    {"~=3.9", "3.10", "4"},
                                                    {"<2", "1.26.4", "2.0rc1"},
                                                    {">1.0", "1.0.1", "1.0.post1"},
                                                    {" (>= 1.2, <5.0.0dev)", "4.25", "5.0.0"}}) {
    EXPECT_TRUE(allowed(specifiers, inside)) << specifiers;
    EXPECT_FALSE(allowed(specifiers, outside)) << specifiers;
  }
}

TEST(Requirements, AreReadWithTheirExtrasAndMarkers) {
  const Requirement one =
      Requirement::parse("Jax_Plugin [with_cuda] <=1 ; python_version<'3.13' and (extra=='A.b' or os_name=='nt')")
          .value();
  EXPECT_EQ(one.str(), "jax-plugin[with-cuda]<=1");
  EXPECT_TRUE(one.applies({"x86_64", {}, "39"}, "a-b"));
  EXPECT_FALSE(one.applies({"x86_64", {}, "39"}));
  EXPECT_FALSE(one.applies({"x86_64", {}, "313t"}, "a-b"));
  EXPECT_TRUE(Requirement::parse("a; 'arm' not in platform_machine").value().applies({"x86_64", {}, ""}));
  for (const char* text : {"", "a=1", "a[b", "a; python", "a; (os_name=='x'", "-r a", "a!=1.*x", "a==1.*.2"})
    EXPECT_FALSE(Requirement::parse(text)) << text;
}

TEST(Requirements, AreSatisfiableOnlyIfTheirRangesMeet) {
  for (const char* text : {"a", "a>1,<1.0.1", "a!=1.*,>=1,<3", "a==2.1.*,>2.1.5", "a<1"})
    EXPECT_TRUE(is_satisfiable(Requirement::parse(text).value())) << text;
  for (const char* text : {"a>=3,<2.15", "a==1,!=1", "a~=1.2.0,>=1.3"})
    EXPECT_FALSE(is_satisfiable(Requirement::parse(text).value())) << text;
}

}  // namespace
}  // namespace gpuprep
