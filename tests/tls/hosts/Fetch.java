// Prints the status of the URL, by the old client and by the new one, which prefers HTTP/2.
import java.net.HttpURLConnection;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;

public class Fetch {
    public static void main(String[] arguments) throws Exception {
        URI uri = URI.create(arguments[0]);
        int old = ((HttpURLConnection) uri.toURL().openConnection()).getResponseCode();
        HttpResponse<Void> response = HttpClient.newHttpClient().send(
            HttpRequest.newBuilder(uri).build(), HttpResponse.BodyHandlers.discarding());
        boolean agrees = old == response.statusCode() && response.version() == HttpClient.Version.HTTP_2;
        System.out.println(agrees ? old : -1);
    }
}
