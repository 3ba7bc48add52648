/* plain [NAME [VALUE]]: asks the doctor through the C interface, and prints the reply. */
#include <gpuprep/c_api.h>
#include <stdio.h>

int main(int count, char** arguments) {
  const struct gpuprep_field request[] = {{arguments[1], count > 2 ? arguments[2] : NULL}, {NULL, NULL}};
  struct gpuprep_reply* reply = NULL;
  gpuprep_doctor(count > 1 ? request : NULL, &reply);
  for (const struct gpuprep_field* field = gpuprep_fields(reply); field->name != NULL; ++field) {
    printf("%s=%s\n", field->name, field->value);
  }
  gpuprep_free(reply);
  return 0;
}
