#include "tools/prototypes/standard.h"

#include <unordered_map>

#include "support/strings.h"

namespace unkern::prototypes {
namespace {

// The result, then the parameters: v void, ! does not return, i int, l long, p pointer, f float,
// d double, n a long that is the size of what the pointers point to, . variadic.
struct Family {
  std::string_view signature;
  std::string_view names;
};

constexpr Family kFamilies[] = {
    {"!",
     "abort __stack_chk_fail __chk_fail __cxa_rethrow __cxa_bad_cast __cxa_bad_typeid "
     "__cxa_pure_virtual __cxa_throw_bad_array_new_length _ZSt9terminatev"},
    {"!i", "exit _exit _Exit quick_exit"},
    {"!p", "_Unwind_Resume pthread_exit __cxa_call_unexpected __fortify_fail"},
    {"!pi", "longjmp _longjmp siglongjmp __longjmp_chk"},
    {"!ppp", "__cxa_throw"},
    {"!ppip", "__assert_fail"},
    {"!ip.", "err errx"},
    {"v", "__cxa_end_catch"},
    {"vp",
     "free perror rewind clearerr freeaddrinfo _ZdlPv _ZdaPv __cxa_guard_release "
     "__cxa_guard_abort __cxa_free_exception"},
    {"vpl", "_ZdlPvm _ZdaPvm explicit_bzero"},
    {"vpllp", "qsort"},
    {"vi", "srand"},
    {"vip.", "syslog"},
    {"vdpp", "sincos"},
    {"vfpp", "sincosf"},
    {"i", "getpid getuid geteuid getgid getegid rand sched_yield fork getpagesize get_nprocs"},
    {"ii",
     "close dup isatty fsync fdatasync putchar sleep usleep toupper tolower raise isalnum isalpha "
     "isdigit isprint isspace"},
    {"iii", "dup2 kill listen"},
    {"iiii", "socket"},
    {"iiiipi", "setsockopt"},
    {"iipi", "bind connect"},
    {"iipp", "accept __xstat __xstat64"},
    {"iiip", "__fxstat __fxstat64"},
    {"iii.", "fcntl fcntl64"},
    {"iil.", "ioctl"},
    {"iil", "ftruncate ftruncate64"},
    {"iip", "fputc putc ungetc fstat fstat64 clock_gettime pthread_setspecific"},
    {"ip",
     "atoi puts fclose fflush ferror feof fileno fgetc getc remove unlink rmdir chdir closedir "
     "dlclose setjmp _setjmp __cxa_guard_acquire pthread_mutex_lock pthread_mutex_trylock "
     "pthread_mutex_unlock pthread_mutex_destroy pthread_mutexattr_init pthread_cond_signal "
     "pthread_cond_broadcast pthread_cond_destroy pthread_rwlock_rdlock pthread_rwlock_wrlock "
     "pthread_rwlock_unlock pthread_rwlock_destroy pthread_rwlock_tryrdlock "
     "pthread_rwlock_trywrlock pthread_mutexattr_destroy pthread_spin_lock pthread_spin_trylock "
     "pthread_spin_unlock pthread_spin_destroy sem_wait sem_trywait sem_post sem_destroy pipe "
     "uname unsetenv"},
    {"ipi", "access mkdir chmod mkfifo pthread_mutexattr_settype pthread_spin_init"},
    {"ipi.", "open open64"},
    {"ipl", "munmap gethostname"},
    {"ipii", "sem_init shm_open"},
    {"ippi", "setenv"},
    {"ippil", "setvbuf"},
    {"il", "pthread_detach"},
    {"ilp", "pthread_join"},
    {"ipli", "fseek fseeko fseeko64 mprotect madvise poll"},
    {"ipll", "posix_memalign"},
    {"ipp",
     "strcmp strcasecmp strcoll fputs rename stat stat64 lstat lstat64 gettimeofday nanosleep "
     "vprintf pthread_once pthread_mutex_init pthread_cond_init pthread_cond_wait "
     "pthread_rwlock_init pthread_key_create sem_timedwait wcscmp"},
    {"ippl", "strncmp strncasecmp"},
    {"ippn", "memcmp bcmp"},
    {"ippp", "vfprintf vsprintf vasprintf __cxa_atexit __cxa_thread_atexit pthread_cond_timedwait"},
    {"ipppp", "pthread_create"},
    {"iplpp", "vsnprintf"},
    {"ipipp", "__vfprintf_chk"},
    {"iplilpp", "__vsnprintf_chk"},
    {"ip.", "printf"},
    {"iip.", "__printf_chk dprintf"},
    {"ipp.", "fprintf sprintf asprintf sscanf fscanf __isoc99_sscanf __isoc99_fscanf"},
    {"ipip.", "__fprintf_chk __asprintf_chk"},
    {"iplp.", "snprintf"},
    {"ipilp.", "__sprintf_chk"},
    {"iplilp.", "__snprintf_chk"},
    {"l", "clock random pthread_self"},
    {"li", "sysconf"},
    {"ld", "lround llround lrint llrint"},
    {"lf", "lroundf llroundf lrintf llrintf"},
    {"lp", "strlen wcslen atol atoll ftell ftello ftello64 time mktime"},
    {"lpl", "strnlen"},
    {"lpp", "strspn strcspn"},
    {"lppi", "strtol strtoul strtoll strtoull"},
    {"lpllp", "fread fwrite"},
    {"lplpp", "strftime"},
    {"lipi", "readv writev recvmsg sendmsg"},
    {"lipli", "recv send"},
    {"lipl", "read write"},
    {"lipll", "pread pread64 pwrite pwrite64"},
    {"lili", "lseek lseek64"},
    {"ll.", "syscall"},
    {"p", "__errno_location __ctype_b_loc __ctype_tolower_loc __ctype_toupper_loc dlerror"},
    {"pi", "strerror pthread_getspecific"},
    {"pl", "malloc _Znwm _Znam __cxa_allocate_exception"},
    {"pll", "calloc aligned_alloc"},
    {"plp", "_ZnwmRKSt9nothrow_t _ZnamRKSt9nothrow_t"},
    {"pp",
     "strdup getenv secure_getenv opendir readdir readdir64 gmtime localtime "
     "__tls_get_addr __cxa_begin_catch"},
    {"pip", "fdopen setlocale"},
    {"ppi", "strchr strrchr dlopen"},
    {"ppl", "realloc strndup getcwd"},
    {"ppp",
     "strcpy stpcpy strcat strstr strpbrk strtok fopen fopen64 dlsym gmtime_r localtime_r "
     "realpath"},
    {"ppin", "memset memchr"},
    {"ppinl", "__memset_chk"},
    {"ppip", "fgets"},
    {"pppp", "strtok_r dlvsym"},
    {"pppl", "strncpy strncat __strcpy_chk __strcat_chk"},
    {"pppn", "memcpy memmove mempcpy"},
    {"pppnl", "__memcpy_chk __memmove_chk"},
    {"ppppl", "__dynamic_cast"},
    {"pppllp", "bsearch"},
    {"ppliiil", "mmap mmap64"},
    {"dp", "atof"},
    {"dpp", "strtod"},
    {"fpp", "strtof"},
    {"dd",
     "sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh erf "
     "erfc lgamma tgamma floor ceil round trunc rint nearbyint"},
    {"ff",
     "sqrtf cbrtf expf exp2f expm1f logf log2f log10f log1pf sinf cosf tanf asinf acosf atanf "
     "sinhf coshf tanhf erff erfcf lgammaf tgammaf floorf ceilf roundf truncf rintf nearbyintf"},
    {"ddd", "pow atan2 fmod hypot fmin fmax nextafter"},
    {"fff", "powf atan2f fmodf hypotf fminf fmaxf nextafterf"},
    {"ddi", "ldexp scalbn"},
    {"ffi", "ldexpf scalbnf"},
    {"ddp", "frexp modf"},
    {"ffp", "frexpf modff"},
    {"dddd", "fma"},
    {"ffff", "fmaf"},
};

std::string_view standard_signature(std::string_view name) {
  static const auto kByName = [] {
    std::unordered_map<std::string_view, std::string_view> by_name;
    for (const auto& [signature, names] : kFamilies) {
      for (const std::string_view one : split(names, ' ')) by_name.emplace(one, signature);
    }
    return by_name;
  }();
  // The C++ library's std::__throw_length_error and its kin take one argument at the most.
  if (name.starts_with("_ZSt") && name.substr(4, 10).ends_with("__throw_"))
    return name.ends_with('v')   ? "!"
           : name.ends_with('z') ? "!p."
           : name.ends_with('i') ? "!i"
                                 : "!p";
  const auto found = kByName.find(name);
  return found == kByName.end() ? "" : found->second;
}

bool is_float_letter(char type) { return type == 'f' || type == 'd'; }
std::uint8_t letter_width(char type) { return type == 'i' || type == 'f' ? 4 : 8; }

}  // namespace

bool describe_standard(std::string_view name, Summary& function) {
  const std::string_view signature = standard_signature(name);
  if (signature.empty()) return false;
  function.clobbered = kCallerSaved;
  function.is_trivial = false;
  function.is_variadic = signature.ends_with('.');
  function.copies_memory = signature.find('n') != std::string_view::npos;

  const char result = signature[0];
  function.returns = result != '!';
  if (result != '!' && result != 'v') {
    const std::uint16_t flags = result == 'p' ? Value::kPointer : Value::kInteger;
    function.results[is_float_letter(result) ? 2 : 0] = {
        Result::Evidence::kSure, {.width = letter_width(result), .flags = flags}};
  }
  InputAllocator inputs;
  for (const char type : signature.substr(1, signature.find('.') - 1)) {
    Use& use = function.uses[inputs.take(is_float_letter(type))];
    use = {.is_read = true, .is_float = is_float_letter(type), .width = letter_width(type)};
    (type == 'p' ? use.pointer : use.integer) = Use::kSure;
  }
  return true;
}

}  // namespace unkern::prototypes
