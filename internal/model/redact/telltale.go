package redact

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/object"
)

var (
	// secretKey is narrower than sensitiveKey, since what is under it is hidden even where the user has said what is secret.
	secretKey = regexp.MustCompile(
		`(?i)passw|pass$|passphrase|pwd|secret|token|keys?$|credential|^auth$|authorization|salt$|dsn$|webhook_?url`)
	// pointerKey names the place of a secret, or a setting of the code that has one.
	pointerKey = regexp.MustCompile(`(?i)^(existing|imagePull)|secret(s|key)?(name|ref)$|^(image|resources|topologyKey)$`)

	// inURL finds a password, a token that stands for user and password, or either in a query.
	inURL = regexp.MustCompile(
		`(?i)[a-z0-9]://[^:/@\s]*:([^\s/"']+)@|https?://([^:/@\s]{8,})@|[?&;](?:password|pwd|sig|token|secret|api_?key)=([^&;\s"']+)`)
	// slashedInURL finds a password with a slash in it. What starts like a port, or a variable for one, has a path after it.
	slashedInURL = regexp.MustCompile(
		`(?i)[a-z0-9]://[^:/@\s\[]*:((?:\d*[^\d\s/"'@,;?#${%<][^\s/"'@]*)?/[^\s"'@]*)@`)
	// inText finds what a line of a config file, a flag or a header assigns.
	inText = regexp.MustCompile(`([\w.-]+)["']?[ \t]*[:=][ \t]*["']?(?:Bearer |Basic )?([^\s"',;]+)`)
)

// Telltale returns the values of a chart that give themselves away as secrets: those under a key that names one, those that land
// in a rendered Secret, and the passwords in URLs.
func Telltale(values any, rendered []*object.Object) []string {
	var inSecrets []string
	for _, o := range rendered {
		if object.RefOf(o).IsSecret() {
			inSecrets = append(inSecrets, AllInSecret(o)...)
		}
	}

	found := namedSecrets(values, false)
	for _, value := range Scalars(values) {
		// A short word is in any config file by chance.
		lands := func(held string) bool {
			if len(value) < 8 {
				return held == value
			}
			return strings.Contains(held, value)
		}
		isBoolean := value == "true" || value == "false"
		isDistinct := len(value) >= shortestAnywhere && !isBoolean
		if isDistinct && slices.ContainsFunc(inSecrets, lands) {
			found = append(found, value)
		}
		found = append(found, InText(value)...)
	}
	return found
}

// InText returns what gives itself away as a secret in a text: by the key before it, or by its place in a URL.
func InText(text string) []string {
	return append(inURLs(text), slices.DeleteFunc(Assigned(text), func(value string) bool { return len(value) < 8 })...)
}

func inURLs(text string) (found []string) {
	for _, match := range slices.Concat(inURL.FindAllStringSubmatch(text, -1), slashedInURL.FindAllStringSubmatch(text, -1)) {
		written := strings.Join(match[1:], "")
		decoded, _ := url.PathUnescape(written)
		found = append(found, written, decoded)
	}
	return found
}

// Assigned returns what a text assigns to keys that name secrets, however short.
func Assigned(text string) (found []string) {
	for _, match := range inText.FindAllStringSubmatch(text, -1) {
		if NamesSecret(match[1]) {
			found = append(found, match[2])
		}
	}
	return found
}

// NamesSecret reports whether what is under a key is likely to be one.
func NamesSecret(key string) bool { return secretKey.MatchString(key) && !pointerKey.MatchString(key) }

func namedSecrets(v any, named bool) []string {
	var found []string
	switch v := v.(type) {
	case []any:
		flag := ""
		for _, element := range v {
			afterFlag := strings.HasPrefix(flag, "--") && !strings.Contains(flag, "=") && NamesSecret(flag)
			found = append(found, namedSecrets(element, named || afterFlag)...)
			flag, _ = element.(string)
		}
	case map[string]any:
		variable, _ := v["name"].(string) // An environment variable has its key there.
		for key, value := range v {
			inherits := named && !pointerKey.MatchString(key)
			ofSecretVariable := key == "value" && NamesSecret(variable)
			found = append(found, namedSecrets(value, inherits || NamesSecret(key) || ofSecretVariable)...)
		}
	case bool:
	default:
		if named {
			found = slices.DeleteFunc(Scalars(v), func(value string) bool { return len(value) < shortestAnywhere })
		}
	}
	return found
}
